// A transposed convolution of stride s is s plain convolutions along each axis, one for each phase
// of the output. Each has only the taps that reach its phase, so no zero is ever multiplied.
#include "cpu/compute/blocks.hpp"
#include "cpu/compute/filter.hpp"
#include "hexrun/base/phases.hpp"

namespace hexrun::cpu {
namespace {

using base::PhaseAxis;
using base::taps_of_phase;

/// More phases than this are left to the next device: they would be mostly empty.
constexpr int64_t kMaxPhases = 4096;

/// All the phases. If the cache holds their weights, they take turns on each row of the output.
class Phases : public RowPass {
 public:
  Phases(const WindowAxis& down, const View& output, int64_t cache_bytes)
      : down_(down), shape_(output.shape), cache_bytes_(cache_bytes) {}

  void add(int64_t first_row, FilterPlan plan) { parts_.push_back({first_row, std::move(plan)}); }

  bool is_direct() const {
    return std::ranges::none_of(parts_, [](const Part& part) { return bool(part.plan.winograd); });
  }

  void run(const Frame& frame) const override {
    if (!is_direct() || weight_bytes() > cache_bytes_ / 2 || shape_[kHeight] < 4 * num_workers()) {
      for (const Part& part : parts_) {
        part.plan.winograd ? part.plan.winograd(frame) : part.plan.direct->run(frame);
      }
      return;
    }
    const int64_t bands = divide_up(shape_[kHeight], down_.stride);
    sdk::parallel_for(shape_[kBatch] * bands, [&](int64_t task, size_t worker) {
      run_rows(frame, task / bands, part_of(shape_[kHeight], task % bands, bands), worker);
    });
  }

  void run_rows(const Frame& frame, int64_t image, Range rows, size_t worker) const override {
    for (const Part& part : parts_) {
      const Range own{divide_up(rows.begin - part.first_row, down_.stride),
                      divide_up(rows.end - part.first_row, down_.stride)};
      if (own.size() > 0) {
        part.plan.direct->run_rows(frame, image, own, worker);
      }
    }
  }

  Range rows_read(Range rows) const override {
    return {divide_up(rows.begin + down_.before - down_.span() + 1, down_.stride),
            divide_up(rows.end + down_.before, down_.stride)};
  }

  int64_t weight_bytes() const override {
    int64_t total = 0;
    for (const Part& part : parts_) {
      total += part.plan.direct->weight_bytes();
    }
    return total;
  }

 private:
  struct Part {
    int64_t first_row;
    FilterPlan plan;
  };

  WindowAxis down_;
  Axes shape_;
  int64_t cache_bytes_;
  std::vector<Part> parts_;
};

class TransposedConvolution {
 public:
  TransposedConvolution(Compiler& compiler, Node node) : node_(node), epilogue_(compiler) {
    compiler.operand(node.input(0));
    const sdk::Constant weights = node.input(1).load();
    const sdk::Constant bias = node.input(3) ? node.input(3).load() : sdk::Constant();
    const Window2d window = base::window_of(node, weights.shape().subspan(2));
    const int64_t groups = node.integer("groups");
    for (int64_t y = 0; y < window.y.stride; ++y) {
      for (int64_t x = 0; x < window.x.stride; ++x) {
        const Shape down = taps_of_phase(window.y, y);
        const Shape across = taps_of_phase(window.x, x);
        MatrixLayout layout{.tap_offsets = {},
                            .depth = weights.dims[0] / groups,
                            .depth_stride = window.taps() * weights.dims[1],
                            .columns = weights.dims[1],
                            .column_stride = window.taps()};
        for (size_t i = 0; i < down.size() * across.size(); ++i) {
          layout.tap_offsets.push_back(down[i / across.size()] * window.x.size +
                                       across[i % across.size()]);
        }
        const WeightSource source{static_cast<const float*>(weights.data),
                                  static_cast<const float*>(bias.data), layout, groups,
                                  weights.size() / groups};
        const Window2d own{PhaseAxis(window.y, down, y, 0).window,
                           PhaseAxis(window.x, across, x, 0).window};
        phases_.push_back({y,
                           x,
                           down,
                           across,
                           {compiler, source, winograd_for(compiler, source, own, node.input(0))}});
      }
    }
  }

  void operator()(Planner& planner) const {
    const Order order = channels_last(node_.input(0).rank());
    const View input = as_image(planner.contiguous(node_.input(0), order));
    const Window2d window =
        base::window_of(node_, node_.input(1).shape().subspan(2),
                        planner.tensor(node_.input(2)).elements<const int64_t>());
    epilogue_.plan(planner, order, [&](const Destination& to) {
      add_step(planner, {input, to.map(as_image), window});
    });
  }

 private:
  struct Phase {
    int64_t y;
    int64_t x;
    Shape taps_down;
    Shape taps_across;
    Filter filter;
  };

  void add_step(Planner& planner, const GemmProblem& whole) const {
    const auto& [y, x] = whole.window;
    const View& output = whole.destination.output;
    const auto pass = std::make_shared<Phases>(y, output, planner.cache_bytes());
    const std::vector<View> views = whole.destination.images(whole.input);
    for (const Phase& phase : phases_) {
      const PhaseAxis down(y, phase.taps_down, phase.y, output.shape[kHeight]);
      const PhaseAxis across(x, phase.taps_across, phase.x, output.shape[kWidth]);
      const Destination to = whole.destination.map([&](const View& image) {
        return image.sliced(kHeight, down.first, down.count, whole.window.y.stride)
            .sliced(kWidth, across.first, across.count, whole.window.x.stride);
      });
      if (to.output.size() > 0) {
        pass->add(down.first,
                  phase.filter.plan(planner, {whole.input, to, {down.window, across.window}}));
      }
    }
    const char* kernel = phases_[0].filter.is_depthwise() ? "depthwise" : "gemm";
    if (pass->is_direct()) {
      planner.row_step(kernel, views, pass);
    } else {
      planner.step("winograd", views, [pass](const Frame& frame) { pass->run(frame); });
    }
  }

  Node node_;
  Epilogue epilogue_;
  std::vector<Phase> phases_;
};

void check_transposed(Node node) {
  check_filter(node, 1, 3);
  const Window2d window = base::window_of(node, node.input(1).shape().subspan(2));
  supported_if(window.y.stride * window.x.stride <= kMaxPhases, "the strides are too large");
}

Operation compile_transposed(Compiler& compiler, Node node) {
  return TransposedConvolution(compiler, node);
}

}  // namespace

OperationKinds transposed_convolution_operations() {
  return {{"conv_transpose", compile_transposed, check_transposed}};
}

}  // namespace hexrun::cpu
