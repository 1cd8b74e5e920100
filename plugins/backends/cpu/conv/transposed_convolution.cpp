// Transposed convolution (deconvolution), by sub-pixel phases.
//
// At stride s, the outputs whose index is p modulo s are reached by every s-th tap alone. So each
// such phase is a plain convolution at stride 1, which writes its outputs s apart, and no inserted
// zero is ever multiplied. `hexrun/base/phases.hpp` has the geometry.
#include "cpu/conv/filter.hpp"
#include "cpu/plan/operator_table.hpp"
#include "hexrun/base/phases.hpp"

namespace hexrun::cpu {
namespace {

/// A node with more phases than this is left to the next device, since most would have no taps.
constexpr int64_t kMaxPhases = 4096;

/// All the phases. If the cache holds their weights, they take turns on each row of the output.
class PhasesWork : public RowWork {
 public:
  PhasesWork(const WindowAxis& vertical, const View& output, int64_t l2_bytes)
      : vertical_(vertical), shape_(output.shape), l2_bytes_(l2_bytes) {}

  void add(int64_t first_row, FilterPlan plan) { phases_.push_back({first_row, std::move(plan)}); }

  bool uses_winograd() const {
    return std::ranges::any_of(phases_,
                               [](const Phase& phase) { return phase.plan.winograd != nullptr; });
  }

  void run(const Frame& frame) const override {
    if (uses_winograd() || weight_bytes() > l2_bytes_ / 2 || shape_[kHeight] < 4 * num_threads()) {
      for (const Phase& phase : phases_) {
        phase.plan.winograd ? phase.plan.winograd(frame) : phase.plan.direct->run(frame);
      }
      return;
    }
    const int64_t bands = divide_up(shape_[kHeight], vertical_.stride);
    sdk::parallel_for(shape_[kBatch] * bands, [&](int64_t task, size_t thread) {
      run_rows(frame, task / bands, part_of(shape_[kHeight], task % bands, bands), thread);
    });
  }

  void run_rows(const Frame& frame, int64_t image, Range rows, size_t thread) const override {
    for (const Phase& phase : phases_) {
      const Range phase_rows{divide_up(rows.begin - phase.first_row, vertical_.stride),
                             divide_up(rows.end - phase.first_row, vertical_.stride)};
      if (phase_rows.size() > 0) {
        phase.plan.direct->run_rows(frame, image, phase_rows, thread);
      }
    }
  }

  Range input_rows(Range rows) const override {
    return {divide_up(rows.begin + vertical_.before - vertical_.span() + 1, vertical_.stride),
            divide_up(rows.end + vertical_.before, vertical_.stride)};
  }

  int64_t weight_bytes() const override {
    int64_t total = 0;
    for (const Phase& phase : phases_) {
      total += phase.plan.direct->weight_bytes();
    }
    return total;
  }

 private:
  struct Phase {
    int64_t first_row;  ///< The first output row that the phase writes.
    FilterPlan plan;
  };

  WindowAxis vertical_;
  Axes shape_;
  int64_t l2_bytes_;
  std::vector<Phase> phases_;
};

class TransposedConvolution {
 public:
  TransposedConvolution(Compiler& compiler, Node node) : conv_(node), epilogue_(compiler) {
    compiler.keep(conv_.x());
    const sdk::Constant weights = conv_.weights().load();
    const sdk::Constant bias = load_if_present(conv_.bias());
    const Window2d window = conv_.window();
    for (int64_t y = 0; y < window.y.stride; ++y) {
      for (int64_t x = 0; x < window.x.stride; ++x) {
        phases_.push_back(pack_phase(compiler, window, y, x, weights, bias));
      }
    }
  }

  void operator()(Planner& planner) const {
    const Order order = channels_last(conv_.x().rank());
    const View input = as_image(planner.contiguous(conv_.x(), order));
    const Window2d window = conv_.window(planner.integers(conv_.pads()));
    epilogue_.plan(planner, order, [&](const Epilogue& epilogue) {
      add_step(planner, {input, epilogue.with_views(as_image), window});
    });
  }

 private:
  struct Phase {
    int64_t y;
    int64_t x;
    Shape tap_rows;
    Shape tap_columns;
    Filter filter;
  };

  /// The weights are [inputs, outputs / groups, taps...].
  Phase pack_phase(Compiler& compiler, const Window2d& window, int64_t y, int64_t x,
                   const sdk::Constant& weights, const sdk::Constant& bias) const {
    const Shape tap_rows = base::taps_of_phase(window.y, y);
    const Shape tap_columns = base::taps_of_phase(window.x, x);
    WeightSource source{.weights = floats_of(weights),
                        .layout = {.tap_offsets = {},
                                   .k = weights.dims[0] / conv_.groups(),
                                   .k_stride = window.taps() * weights.dims[1],
                                   .n = weights.dims[1],
                                   .n_stride = window.taps()},
                        .groups = conv_.groups(),
                        .group_stride = weights.size() / conv_.groups(),
                        .bias = floats_of(bias)};
    for (const int64_t row : tap_rows) {
      for (const int64_t column : tap_columns) {
        source.layout.tap_offsets.push_back(row * window.x.size + column);
      }
    }
    const Window2d phase_window{base::PhaseAxis(window.y, tap_rows, y, 0).window,
                                base::PhaseAxis(window.x, tap_columns, x, 0).window};
    const GemmKernel& gemm = compiler.kernels().gemm->f32();
    const WinogradKernel* winograd =
        winograd_for(compiler.machine(), source, phase_window, conv_.x(), gemm, gemm);
    return {y, x, tap_rows, tap_columns, {compiler, gemm, source, winograd}};
  }

  void add_step(Planner& planner, const GemmProblem& whole) const {
    const Window2d& window = whole.window;
    const View& output = whole.epilogue.output;
    const auto work = std::make_shared<PhasesWork>(window.y, output, planner.machine().l2_bytes);
    for (const Phase& phase : phases_) {
      const base::PhaseAxis rows(window.y, phase.tap_rows, phase.y, output.shape[kHeight]);
      const base::PhaseAxis columns(window.x, phase.tap_columns, phase.x, output.shape[kWidth]);
      const Epilogue epilogue = whole.epilogue.with_views([&](const View& image) {
        return image.sliced(kHeight, rows.first, rows.count, window.y.stride)
            .sliced(kWidth, columns.first, columns.count, window.x.stride);
      });
      if (epilogue.output.size() > 0) {
        const GemmProblem problem{whole.input, epilogue, {rows.window, columns.window}};
        work->add(rows.first, phase.filter.plan(planner, problem));
      }
    }
    const std::vector<View> images = whole.epilogue.images(whole.input);
    if (work->uses_winograd()) {
      planner.add_step("winograd", images, [work](const Frame& frame) { work->run(frame); });
    } else {
      planner.add_row_step(phases_[0].filter.is_depthwise() ? "depthwise" : "gemm", images, work);
    }
  }

  base::Conv conv_;
  FusedEpilogue epilogue_;
  std::vector<Phase> phases_;
};

void check_transposed_convolution(Node node) {
  check_filter(node);
  const Window2d window = base::Conv(node).window();
  const int64_t phases = window.y.stride * window.x.stride;
  supported_if(phases <= kMaxPhases, "the strides make ", phases,
               " phases, but the CPU backend takes at most ", kMaxPhases);
}

Operation compile_transposed_convolution(Compiler& compiler, Node node) {
  return TransposedConvolution(compiler, node);
}

}  // namespace

OperatorRows transposed_convolution_operators() {
  return {{OpKind::kConvTranspose, compile_transposed_convolution, check_transposed_convolution}};
}

}  // namespace hexrun::cpu
