// Transposed convolution (deconvolution), by sub-pixel phases.
//
// At stride s, the outputs whose index is p modulo s are reached by every s-th tap alone. So each
// such phase is a plain convolution at stride 1, which writes its outputs s apart, and no inserted
// zero is ever multiplied. `hexrun/base/phases.hpp` has the geometry.
#include "cpu/conv/filter.hpp"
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

  /// The name of the first phase that takes whole images, or else of the first of all.
  const char* profile_name() const {
    return std::ranges::max(phases_, {},
                            [](const Phase& phase) { return phase.plan.whole != nullptr; })
        .plan.profile_name;
  }

  bool needs_whole_images() const {
    return std::ranges::any_of(phases_,
                               [](const Phase& phase) { return phase.plan.whole != nullptr; });
  }

  void run(const Frame& frame) const override {
    if (needs_whole_images() || weight_bytes() > l2_bytes_ / 2 ||
        shape_[kHeight] < 4 * num_threads()) {
      for (const Phase& phase : phases_) {
        phase.plan.whole ? phase.plan.whole(frame) : phase.plan.direct->run(frame);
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

class TransposedConvolution : public PlanarConvolution {
 public:
  TransposedConvolution(WeightMemory& memory, const PlanarWeights& weights) {
    for (int64_t y = 0; y < weights.window.y.stride; ++y) {
      for (int64_t x = 0; x < weights.window.x.stride; ++x) {
        phases_.push_back(pack_phase(memory, weights, y, x));
      }
    }
  }

  void repack(const PlanarWeights& weights) override {
    for (Phase& phase : phases_) {
      phase.filter.repack(phase_source(weights, phase.tap_rows, phase.tap_columns));
    }
  }

  void add_steps(Planner& planner, const GemmProblem& whole) const override {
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
    if (work->needs_whole_images()) {
      planner.add_step(work->profile_name(), images,
                       [work](const Frame& frame) { work->run(frame); });
    } else {
      planner.add_row_step(work->profile_name(), images, work);
    }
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
  static WeightSource phase_source(const PlanarWeights& weights, Dims tap_rows, Dims tap_columns) {
    const int64_t taps = weights.window.taps();
    WeightSource source{.weights = weights.elements != nullptr ? weights.elements : ConstPointer(),
                        .layout = {.tap_offsets = {},
                                   .k = weights.shape[0] / weights.groups,
                                   .k_stride = taps * weights.shape[1],
                                   .n = weights.shape[1],
                                   .n_stride = taps},
                        .groups = weights.groups,
                        .group_stride = count_elements(weights.shape) / weights.groups,
                        .bias = weights.bias};
    for (const int64_t row : tap_rows) {
      for (const int64_t column : tap_columns) {
        source.layout.tap_offsets.push_back(row * weights.window.x.size + column);
      }
    }
    return source;
  }

  static Phase pack_phase(WeightMemory& memory, const PlanarWeights& weights, int64_t y,
                          int64_t x) {
    const Shape tap_rows = base::taps_of_phase(weights.window.y, y);
    const Shape tap_columns = base::taps_of_phase(weights.window.x, x);
    const WeightSource source = phase_source(weights, tap_rows, tap_columns);
    PlanarWeights phase = weights;
    phase.window = {base::PhaseAxis(weights.window.y, tap_rows, y, 0).window,
                    base::PhaseAxis(weights.window.x, tap_columns, x, 0).window};
    const GemmKernel& gemm = memory.kernels().gemm->f32();
    const WinogradKernel* winograd = winograd_for(memory.machine(), source, phase, gemm, gemm);
    return {y, x, tap_rows, tap_columns, {memory, gemm, source, phase.window, winograd}};
  }

  std::vector<Phase> phases_;
};

}  // namespace

std::unique_ptr<PlanarConvolution> pack_transposed_convolution(WeightMemory& memory,
                                                               const PlanarWeights& weights) {
  return std::make_unique<TransposedConvolution>(memory, weights);
}

void check_transposed_convolution(const base::Conv& conv) {
  int64_t phases = 1;
  for (const int64_t stride : conv.strides()) {
    phases *= stride;
    supported_if(phases <= kMaxPhases, "the strides ", conv.strides(), " make more than the ",
                 kMaxPhases, " phases that the CPU backend takes");
  }
}

}  // namespace hexrun::cpu
