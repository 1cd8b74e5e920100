// Convolutions: dense, grouped, depthwise and transposed.
//
// A transposed convolution of stride s is s plain convolutions along each axis, one for each phase
// of the output. Each has only the taps that reach its phase, so no zero is ever multiplied.
#include <numeric>

#include "cpu/compute/gemm_pass.hpp"
#include "cpu/compute/window_pass.hpp"

namespace hexrun::cpu {
namespace {

/// More phases than this are left to the next device: they would be mostly empty.
constexpr int64_t kMaxPhases = 4096;

/// The taps of one plain convolution along an axis, in the order in which it reads its input.
Shape taps_of_phase(const WindowAxis& axis, bool transposed, int64_t phase) {
  Shape taps;
  for (int64_t tap = 0; tap < axis.size; ++tap) {
    if (!transposed || tap * axis.dilation % axis.stride == phase) {
      taps.push_back(tap);
    }
  }
  if (transposed) {
    std::ranges::reverse(taps);
  }
  return taps;
}

/// One axis of a transposed convolution's phase, as a plain convolution.
struct PhaseAxis {
  // Output o takes tap t from input i where o + before = i * stride + t * dilation.
  PhaseAxis(const WindowAxis& axis, const Shape& taps, int64_t phase, int64_t extent)
      : first(((phase - axis.before) % axis.stride + axis.stride) % axis.stride),
        count(std::max<int64_t>(base::divide_up(extent - first, axis.stride), 0)) {
    window.size = std::ssize(taps);
    window.dilation = axis.dilation / std::gcd(axis.dilation, axis.stride);
    window.before =
        taps.empty() ? 0 : (taps[0] * axis.dilation - first - axis.before) / axis.stride;
  }

  int64_t first;  ///< Its first output.
  int64_t count;
  WindowAxis window;
};

class Convolution {
 public:
  Convolution(Compiler& compiler, Node node)
      : node_(node),
        transposed_(node.is("conv_transpose")),
        groups_(node.integer("groups")),
        inputs_(transposed_ ? weights_shape()[0] / groups_ : weights_shape()[1]),
        outputs_(transposed_ ? weights_shape()[1] : weights_shape()[0] / groups_),
        epilogue_(compiler) {
    compiler.operand(node.input(0));
    const sdk::Constant weights = node.input(1).load();
    const sdk::Constant bias = node.input(3) ? node.input(3).load() : sdk::Constant();
    const Window2d window = base::window_of(node, weights_shape().subspan(2));
    for (int64_t y = 0; y < (transposed_ ? window.y.stride : 1); ++y) {
      for (int64_t x = 0; x < (transposed_ ? window.x.stride : 1); ++x) {
        Phase phase{y, x, taps_of_phase(window.y, transposed_, y),
                    taps_of_phase(window.x, transposed_, x)};
        const WeightSource source{static_cast<const float*>(weights.data),
                                  static_cast<const float*>(bias.data), layout_of(phase, window),
                                  groups_, inputs_ * outputs_ * window.taps()};
        phase.packed =
            is_depthwise() ? pack_for_window(source) : pack_for_gemm(compiler.kernels(), source);
        phases_.push_back(std::move(phase));
      }
    }
  }

  void operator()(Planner& planner) const {
    const Order order = channels_last(node_.input(0).rank());
    const View input = as_image(planner.contiguous(node_.input(0), order));
    const Window2d window =
        base::window_of(node_, weights_shape().subspan(2),
                        planner.tensor(node_.input(2)).elements<const int64_t>());
    epilogue_.plan(planner, order, [&](const Destination& to) {
      std::vector<Work> passes;
      for (const Phase& phase : phases_) {
        if (Work pass = plan_phase(planner.kernels(), phase, input, window, to.map(as_image))) {
          passes.push_back(std::move(pass));
        }
      }
      planner.step(is_depthwise() ? "depthwise" : "gemm", {input, to.output, to.residual},
                   [passes = std::move(passes)](const Frame& frame) {
                     for (const Work& pass : passes) {
                       pass(frame);
                     }
                   });
    });
  }

 private:
  struct Phase {
    int64_t y;
    int64_t x;
    Shape taps_down;
    Shape taps_across;
    PackedWeights packed;
  };

  Dims weights_shape() const { return node_.input(1).shape(); }
  bool is_depthwise() const { return inputs_ == 1 && outputs_ == 1; }

  MatrixLayout layout_of(const Phase& phase, const Window2d& window) const {
    MatrixLayout layout{.tap_offsets = {},
                        .depth = inputs_,
                        .depth_stride = window.taps() * (transposed_ ? outputs_ : 1),
                        .columns = outputs_,
                        .column_stride = window.taps() * (transposed_ ? 1 : inputs_)};
    for (const int64_t y : phase.taps_down) {
      for (const int64_t x : phase.taps_across) {
        layout.tap_offsets.push_back(y * window.x.size + x);
      }
    }
    return layout;
  }

  /// Null if no output has this phase.
  Work plan_phase(const Kernels& kernels, const Phase& phase, const View& input, Window2d window,
                  Destination to) const {
    if (transposed_) {
      const PhaseAxis down(window.y, phase.taps_down, phase.y, to.output.shape[kHeight]);
      const PhaseAxis across(window.x, phase.taps_across, phase.x, to.output.shape[kWidth]);
      to = to.map([&](const View& image) {
        return image.sliced(kHeight, down.first, down.count, window.y.stride)
            .sliced(kWidth, across.first, across.count, window.x.stride);
      });
      window = {down.window, across.window};
    }
    if (to.output.size() == 0) {
      return nullptr;
    }
    if (is_depthwise()) {
      return plan_window_pass(kernels,
                              {WindowKind::kWeightedSum, input, to, window, &phase.packed});
    }
    const int64_t width = padded_columns(kernels, outputs_);
    return plan_gemm_pass(
        kernels,
        {.input = input.sliced(kChannel, 0, inputs_),
         .destination =
             to.map([&](const View& image) { return image.sliced(kChannel, 0, outputs_); }),
         .window = window,
         .groups =
             {Shape{groups_},
              {{{inputs_}, {window.taps() * inputs_ * width}, {width}, {outputs_}, {outputs_}}}},
         .weights = phase.packed.weights.get(),
         .bias = phase.packed.bias.data()});
  }

  Node node_;
  bool transposed_;
  int64_t groups_;
  int64_t inputs_;  ///< Channels of one group.
  int64_t outputs_;
  Epilogue epilogue_;
  std::vector<Phase> phases_;
};

void check_convolution(Node node) {
  require_image(node);
  supported_if(node.input(1).is_constant() && (!node.input(3) || node.input(3).is_constant()),
               "it packs weights at load, and these are not constant");
  supported_if(node.input(1).type().size() > 0, "the weights are empty");
  const Window2d window = base::window_of(node, node.input(1).shape().subspan(2));
  supported_if(node.is("conv") || window.y.stride * window.x.stride <= kMaxPhases,
               "the strides are too large");
}

Operation compile_convolution(Compiler& compiler, Node node) { return Convolution(compiler, node); }

}  // namespace

OperationKinds convolution_operations() {
  return {{"conv", compile_convolution, check_convolution},
          {"conv_transpose", compile_convolution, check_convolution}};
}

}  // namespace hexrun::cpu
