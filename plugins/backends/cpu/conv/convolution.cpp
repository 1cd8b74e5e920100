// The operators `conv`, `conv_transpose` and `quantized_conv`, over one to three axes. Constant
// weights are packed at load, and any others on each run.
#include <numeric>

#include "cpu/conv/volume.hpp"
#include "cpu/plan/operator_table.hpp"
#include "hexrun/base/phases.hpp"

namespace hexrun::cpu {
namespace {

constexpr int64_t kVolumeRank = 5;

/// Whether a volume's window is a point in each slice, and is known to be at load.
bool slides_only_in_depth(const base::Conv& conv) {
  if (conv.x().rank() != kVolumeRank || !conv.pads().is_constant()) {
    return false;
  }
  const base::Window window = conv.window(conv.pads().load().to_vector<int64_t>());
  return window[1].is_pointwise() && window[2].is_pointwise();
}

int64_t product_if_known(int64_t a, int64_t b) {
  return is_known(a) && is_known(b) ? a * b : HXR_UNKNOWN;
}

/// A convolution's weights, packed as one or more convolutions over images. Only a volume that is
/// unfolded has several, one for each phase of its depth if it is transposed.
class PackedConvolution {
 public:
  /// `weights` has no elements if the model computes them, or if they are `archived`.
  PackedConvolution(WeightMemory& memory, const base::Conv& conv, bool along_depth,
                    const TensorView& weights, const float* bias,
                    const ArchivedWeights* archived = nullptr)
      : conv_(conv),
        shape_(weights.copy_shape()),
        along_depth_(along_depth),
        unfolds_(weights.rank == kVolumeRank && !along_depth) {
    const WindowAxis depth = unfolds_ ? window({})[0] : WindowAxis();
    for (int64_t index = 0; index < (conv.is_transposed() ? depth.stride : 1); ++index) {
      Phase& phase = phases_.emplace_back(Phase{Shape(depth.size)});
      std::iota(phase.taps.begin(), phase.taps.end(), 0);
      phase.taps = conv.is_transposed() ? base::taps_of_phase(depth, index) : phase.taps;
      with_planar_weights(phase.taps, static_cast<const float*>(weights.data), bias,
                          [&](const PlanarWeights& planar) {
                            phase.planar = archived != nullptr
                                               ? restore_plain_convolution(planar, *archived)
                                               : pack(memory, planar);
                          });
    }
  }

  std::optional<ArchivedWeights> archived() const {
    return unfolds_ ? std::nullopt : phases_[0].planar->archived();
  }

  void repack(const float* weights, const float* bias) {
    for (Phase& phase : phases_) {
      with_planar_weights(phase.taps, weights, bias,
                          [&](const PlanarWeights& planar) { phase.planar->repack(planar); });
    }
  }

  void add_steps(Planner& planner, const FusedEpilogue& fused) const {
    const base::Window axes = window(planner.integers(conv_.pads()));
    GemmProblem problem{.window = planar_window(axes)};
    if (conv_.is_quantized()) {
      problem.input_quantization.emplace(planner, conv_.x_scale(), conv_.x_zero());
    }
    problem.input =
        unfolds_ ? unfolded_source(planner) : input_for(planner, *phases_[0].planar, problem);
    fused.plan(planner, channels_last(shape_.size()), [&](const Epilogue& epilogue) {
      problem.epilogue = epilogue;
      if (shape_.size() < kVolumeRank) {
        problem.input = as_image(problem.input);
        problem.epilogue = epilogue.with_views(as_image);
        return phases_[0].planar->add_steps(planner, problem);
      }
      for (size_t phase = 0; phase < phases_.size(); ++phase) {
        add_volume_steps(planner, phase, axes[0], problem);
      }
    });
  }

 private:
  struct Phase {
    Shape taps;  ///< Along the depth.
    std::unique_ptr<PlanarConvolution> planar;
  };

  base::Window window(Dims pads) const {
    return base::window_of(conv_, Dims(shape_).subspan(2), pads);
  }

  Window2d planar_window(const base::Window& axes) const {
    return unfolds_ ? Window2d(axes[1], axes[2]) : Window2d(axes);
  }

  std::unique_ptr<PlanarConvolution> pack(WeightMemory& memory, const PlanarWeights& planar) const {
    if (conv_.is_quantized()) {
      return pack_quantized_convolution(memory, conv_, planar);
    }
    if (conv_.is_transposed()) {
      return pack_transposed_convolution(memory, planar);
    }
    std::unique_ptr<PlanarConvolution> narrow = pack_narrow_groups(memory, planar);
    return narrow ? std::move(narrow) : pack_plain_convolution(memory, planar);
  }

  void with_planar_weights(Dims taps, const float* elements, const float* bias,
                           const std::function<void(const PlanarWeights&)>& visit) const {
    const Dims size = (conv_.is_transposed() ? Value(conv_.x()) : conv_.output()).shape();
    PlanarWeights planar{shape_,
                         conv_.groups(),
                         elements,
                         bias,
                         planar_window(window({})),
                         size[kBatch],
                         {size.size() > 3 ? size[size.size() - 2] : 1, size.back()}};
    if (along_depth_) {
      planar.extent = {size[2], product_if_known(size[3], size[4])};
    }
    std::vector<float> unfolded;
    if (unfolds_) {
      const int64_t outer = conv_.is_transposed() ? planar.groups : shape_[0];
      if (elements != nullptr) {
        unfolded = unfold_weights({elements, static_cast<size_t>(count_elements(shape_))}, outer,
                                  shape_[0] / outer * shape_[1], shape_[2], taps);
        planar.elements = unfolded.data();
      }
      planar.shape.erase(planar.shape.begin() + 2);
      planar.shape[conv_.is_transposed() ? 0 : 1] *= std::ssize(taps);
      planar.images = product_if_known(std::max<int64_t>(size[kBatch], 1), size[2]);
    }
    visit(planar);
  }

  /// The phases of a transposed convolution share one change of layout.
  View unfolded_source(Planner& planner) const {
    return phases_.size() > 1 ? planner.contiguous(conv_.x(), channels_last(kVolumeRank))
                              : planner.view(conv_.x());
  }

  View input_for(Planner& planner, const PlanarConvolution& planar,
                 const GemmProblem& problem) const {
    const Order order = channels_last(shape_.size());
    if (!planar.takes_planes()) {
      return converted_input(planner, planar.input_format(), planner.contiguous(conv_.x(), order),
                             order, problem.input_quantization);
    }
    View volume = planner.view(conv_.x());
    const Axes shape = volume.shape;
    while (volume.shape.size() < kVolumeRank) {
      volume.shape.insert(2, 1);
      volume.strides.insert(2, 0);
    }
    return View::dense(
        unfold_depth(planner, volume, {}, volume.shape[2], conv_.groups(), true).buffer, shape,
        order);
  }

  void add_volume_steps(Planner& planner, size_t index, WindowAxis depth,
                        GemmProblem problem) const {
    const Phase& phase = phases_[index];
    if (unfolds_ && conv_.is_transposed()) {
      const base::PhaseAxis slices(depth, phase.taps, static_cast<int64_t>(index),
                                   problem.epilogue.output.shape[2]);
      problem.epilogue = problem.epilogue.with_views([&](const View& volume) {
        return volume.sliced(2, slices.first, slices.count, depth.stride);
      });
      depth = slices.window;
    }
    const int64_t slices = problem.epilogue.output.shape[2];
    if (slices == 0) {
      return;
    }
    if (unfolds_) {
      problem.input = converted_input(planner, phase.planar->input_format(),
                                      unfold_depth(planner, problem.input, depth, slices,
                                                   conv_.groups(), phase.planar->takes_planes()),
                                      channels_last(kVolumeRank));
    }
    const size_t first_step = planner.num_steps();
    for (const GemmProblem& images : problems_of_images(problem, along_depth_)) {
      phase.planar->add_steps(planner, images);
    }
    planner.keep_steps_whole(first_step);
  }

  base::Conv conv_;
  Shape shape_;
  bool along_depth_;
  bool unfolds_;
  std::vector<Phase> phases_;
};

/// Each plan has its own packed weights, which a step fills before they are used.
void plan_computed_weights(Planner& planner, const base::Conv& conv, bool along_depth,
                           const FusedEpilogue& fused) {
  const View weights = planner.dense(conv.weights());
  const View bias = conv.bias() ? planner.dense(conv.bias()) : weights;
  require(weights.size() > 0, "the weights are empty, as ", Dims(weights.shape));
  WeightMemory memory(planner.machine());
  const auto packed = std::make_shared<PackedConvolution>(
      memory, conv, along_depth, TensorView(HXR_F32, weights.shape), nullptr);
  planner.add_step("pack", {weights, bias}, [=](const Frame& frame) {
    packed->repack(frame.data<float>(weights), conv.bias() ? frame.data<float>(bias) : nullptr);
  });
  planner.detach_last_step();
  packed->add_steps(planner, fused);
}

std::shared_ptr<const PackedConvolution> pack_constant_weights(Compiler& compiler,
                                                               const base::Conv& conv,
                                                               bool along_depth) {
  const TensorView layout(HXR_F32, conv.weights().shape());
  if (const ArchivedWeights* archived = compiler.find_archived(conv)) {
    return std::make_shared<PackedConvolution>(compiler, conv, along_depth, layout, nullptr,
                                               archived);
  }
  const sdk::Constant weights = conv.weights().load();
  const sdk::Constant bias = load_if_present(conv.bias());
  auto packed = std::make_shared<const PackedConvolution>(
      compiler, conv, along_depth, conv.is_quantized() ? layout : TensorView(weights),
      floats_of(bias));
  if (std::optional<ArchivedWeights> archived = packed->archived()) {
    compiler.archive(conv, std::move(*archived));
  }
  return packed;
}

Operation compile_convolution(Compiler& compiler, Node node) {
  const base::Conv conv(node);
  for (const Value operand : {conv.x(), conv.x_scale(), conv.x_zero()}) {
    compiler.keep(operand);
  }
  const FusedEpilogue fused(compiler);
  const bool along_depth = slides_only_in_depth(conv);
  if (!conv.weights().is_constant() || (conv.bias() && !conv.bias().is_constant())) {
    compiler.keep(conv.weights());
    compiler.keep(conv.bias());
    return [=](Planner& planner) { plan_computed_weights(planner, conv, along_depth, fused); };
  }
  const auto packed = pack_constant_weights(compiler, conv, along_depth);
  return [=](Planner& planner) { packed->add_steps(planner, fused); };
}

void check_convolution(Node node) {
  const base::Conv conv(node);
  supported_if(conv.x().rank() <= kVolumeRank,
               "the CPU backend slides windows over at most three axes, but this node has ",
               conv.x().rank() - 2);
  supported_if(conv.weights().type().size() != 0, "the weights are empty");
  if (!conv.is_transposed()) {
    return;
  }
  check_transposed_convolution(conv);
  if (conv.x().rank() == kVolumeRank && !slides_only_in_depth(conv)) {
    const int64_t stride = conv.strides()[0];
    supported_if(conv.kernel_shape()[0] >= stride && std::gcd(stride, conv.dilations()[0]) == 1,
                 "the CPU backend needs a tap for every slice of the output");
  }
}

}  // namespace

OperatorRows convolution_operators(const Kernels& kernels) {
  return {
      {OpKind::kConv, compile_convolution, check_convolution},
      {OpKind::kConvTranspose, compile_convolution, check_convolution},
      {OpKind::kQuantizedConv, compile_convolution,
       [&kernels](Node node) { check_quantized_convolution(kernels, base::Conv(node)); }},
  };
}

}  // namespace hexrun::cpu
