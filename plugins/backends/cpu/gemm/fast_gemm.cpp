#include "cpu/gemm/fast_gemm.hpp"

#include <cmath>

#include "cpu/gemm/balance.hpp"
#include "cpu/gemm/fast_kernels.hpp"
#include "cpu/gemm/run.hpp"
#include "cpu/gemm/split_k.hpp"
#include "cpu/runtime/cancellation.hpp"

namespace hexrun::cpu {
namespace {

/// A block has enough bands to repay the packing of B, even if it then overflows the cache.
constexpr int64_t kLeastBlockBands = 48;
constexpr int64_t kMostBlockBands = 96;

/// The fast GEMM's time over the plain one's, for blocks of M rows. The terms were fitted to 70
/// layers on Zen 3.
struct FastCosts {
  double products;
  double packing_a;  ///< Over N.
  double packing_b;  ///< Over M.
  double tiles;      ///< Over K.
};

constexpr FastCosts kPairedCosts{0.85, 17, 8, 3};
constexpr FastCosts kStrassenCosts{0.755, 21, 12, 14};

/// With each this many elements of K, the packed rows' falling out of the cache would double the
/// time.
constexpr double kOverflowK = 30000;

/// The sizes that follow from the choice of Strassen's algorithm.
struct FastShape {
  FastShape(const Machine& machine, const GemmShape& shape, bool strassen)
      : is_strassen(strassen),
        halves(strassen ? 2 : 1),
        products(strassen ? kStrassenProducts : 1),
        band_rows(halves * machine.kernels.gemm->fast->mr),
        group_columns(halves * machine.kernels.gemm->fast->nr),
        depth(round_up(divide_up(shape.k, halves), machine.kernels.lanes)),
        bands(divide_up(shape.m, band_rows)),
        groups(divide_up(shape.n, group_columns)) {
    const int64_t band_bytes = products * band_rows / halves * depth * element_bytes(HXR_F32);
    block_bands = std::clamp(machine.l2_bytes / 2 / band_bytes, kLeastBlockBands, kMostBlockBands);
  }

  /// It does not depend on the threads, so that they cannot change a result.
  double relative_cost(const GemmShape& shape) const {
    const FastCosts& costs = is_strassen ? kStrassenCosts : kPairedCosts;
    const auto real = [](int64_t count) { return static_cast<double>(count); };
    const double padding = real(bands * band_rows) / real(shape.m) * real(groups * group_columns) /
                           real(shape.n) * real(halves * depth) / real(shape.k);
    const double block_rows = real(shape.m) / real(divide_up(bands, block_bands));
    return padding * costs.products + costs.packing_a / real(shape.n) +
           costs.packing_b / block_rows + costs.tiles / real(shape.k) + real(shape.k) / kOverflowK;
  }

  bool is_strassen;
  int64_t halves;
  int64_t products;
  int64_t band_rows;
  int64_t group_columns;  ///< The columns in one call of the micro-kernel.
  int64_t depth;
  int64_t bands;
  int64_t groups;
  int64_t block_bands;
};

class FastGemm : public RowWork {
 public:
  FastGemm(Planner& planner, std::shared_ptr<const BlockedGemm> plain, const FastShape& fast,
           const Balance& balance)
      : kernels_(*planner.kernels().gemm->fast),
        plain_(std::move(plain)),
        problem_(plain_->problem()),
        shape_(plain_->shape()),
        fast_(fast),
        balance_(balance),
        blocks_(divide_up(fast.bands, fast.block_bands)),
        packed_blocks_(num_threads()) {
    // Threads divide the rows if each then has enough. Otherwise each packs all the rows.
    constexpr int64_t kLeastSharedBands = 24;
    constexpr int64_t kTasksPerThread = 8;
    if (fast.bands >= kLeastSharedBands * num_threads()) {
      blocks_ = round_up(blocks_, num_threads());
    }
    column_blocks_ = num_threads() > 1
                         ? std::min(divide_up(kTasksPerThread * num_threads(), blocks_),
                                    divide_up(fast.groups, panel_groups()))
                         : 1;
    const int64_t tiles = fast.products * std::min(fast.bands, fast.block_bands);
    int64_t end = plain_->scratch_bytes();
    const auto floats = [&](int64_t count) {
      const int64_t start = round_up(end, kThreadAlignment);
      end = start + count * element_bytes(HXR_F32);
      return start;
    };
    offsets_ = {.operands = floats(tiles * kernels_.mr * fast.depth),
                .pair_sums = floats(tiles * kernels_.mr),
                .scales = floats(tiles * kernels_.mr),
                .sums = floats(tiles * kernels_.mr * kernels_.nr),
                .buffer = floats(fast.halves * (fast.halves * fast.depth + kernels_.nr))};
    planner.reserve_scratch(end);
  }

  void run(const Frame& frame) const override {
    std::ranges::fill(packed_blocks_, -1);
    sdk::parallel_for(blocks_ * column_blocks_, [&](int64_t task, size_t thread) {
      const int64_t block = task / column_blocks_;
      const Range rows = rows_of(part_of(fast_.bands, block, blocks_), {0, shape_.m});
      if (std::exchange(packed_blocks_[thread], block) != block) {
        pack(frame, rows, frame.scratch(thread));
      }
      // A task's columns start a panel of the plain GEMM.
      const Range panels =
          part_of(divide_up(fast_.groups, panel_groups()), task % column_blocks_, column_blocks_);
      multiply(frame, rows,
               {panels.begin * panel_groups(), std::min(panels.end * panel_groups(), fast_.groups)},
               frame.scratch(thread));
    });
  }

  void run_rows(const Frame& frame, int64_t image, Range lines, size_t thread) const override {
    const Axes& shape = problem_.epilogue.output.shape;
    const int64_t first = (image * shape[kHeight] + lines.begin) * shape[kWidth];
    const Range all{first, first + lines.size() * shape[kWidth]};
    const int64_t bands = divide_up(all.size(), fast_.band_rows);
    const int64_t blocks = divide_up(bands, kLeastBlockBands);
    for (int64_t block = 0; block < blocks; ++block) {
      const Range rows = rows_of(part_of(bands, block, blocks), all);
      pack(frame, rows, frame.scratch(thread));
      multiply(frame, rows, {0, fast_.groups}, frame.scratch(thread));
    }
  }

  Range input_rows(Range rows) const override { return plain_->input_rows(rows); }
  int64_t weight_bytes() const override { return plain_->weight_bytes(); }

 private:
  /// Where the parts of a thread's scratch memory start. The plain GEMM's comes first.
  struct Offsets {
    int64_t operands;
    int64_t pair_sums;
    int64_t scales;
    int64_t sums;
    int64_t buffer;
  };

  static float* floats_at(std::byte* scratch, int64_t offset) {
    return reinterpret_cast<float*>(scratch + offset);
  }

  int64_t panel_groups() const { return divide_up(problem_.kernel->nr, fast_.group_columns); }

  Range rows_of(Range bands, Range all) const {
    return {all.begin + bands.begin * fast_.band_rows,
            std::min(all.begin + bands.end * fast_.band_rows, all.end)};
  }

  PackedRows packed_rows(Range rows, std::byte* scratch) const {
    return {fast_.is_strassen,
            divide_up(rows.size(), fast_.band_rows),
            fast_.depth,
            floats_at(scratch, offsets_.operands),
            floats_at(scratch, offsets_.pair_sums),
            floats_at(scratch, offsets_.scales)};
  }

  void pack(const Frame& frame, Range rows, std::byte* scratch) const {
    const PackedRows packed = packed_rows(rows, scratch);
    for (int64_t done = 0; done < rows.size(); done += kMaxRowsPerCall) {
      GemmArgs source{.m = std::min(kMaxRowsPerCall, rows.size() - done), .k = shape_.k};
      plain_->point_to_rows(frame.pointer(problem_.input), plain_->pixel_at(rows.begin + done),
                            scratch, source);
      for (int64_t first = 0; first < source.m; first += fast_.band_rows) {
        kernels_.pack_band({source, first, balance_.input_factors.data(),
                            balance_.least_participation, floats_at(scratch, offsets_.buffer)},
                           (done + first) / fast_.band_rows, packed);
      }
    }
  }

  /// Returns the plain GEMM's weights from a column, which is a multiple of the lanes, and their
  /// stride.
  std::pair<const float*, int64_t> weights_from(int64_t column) const {
    const GemmKernel& kernel = *problem_.kernel;
    const int64_t width = packed_n(kernel, shape_.n);
    const int64_t within = column < width ? column : 0;
    const int64_t panel = within / kernel.nr * kernel.nr;
    const int64_t stride = std::min(kernel.nr, width - panel);
    return {problem_.constant_weights->panels().as<float>() + panel * shape_.k + (within - panel),
            stride};
  }

  /// The weights of the next group of columns, or of the first, as they lie in memory.
  std::span<const char> weights_after(int64_t group) const {
    const int64_t column = (group + panel_groups()) % fast_.groups * fast_.group_columns;
    const int64_t bytes = shape_.k * element_bytes(HXR_F32);
    return {
        static_cast<const char*>(problem_.constant_weights->panels().address()) + column * bytes,
        static_cast<size_t>(std::min(fast_.group_columns, shape_.n - column) * bytes)};
  }

  void multiply(const Frame& frame, Range rows, Range groups, std::byte* scratch) const {
    const PackedRows packed = packed_rows(rows, scratch);
    const TileEpilogue& epilogue = plain_->epilogue();
    const BlockedGemm::PixelRun& run = plain_->pixel_run();
    float* c = frame.data<float>(problem_.epilogue.output) + rows.begin * run.output_stride;
    float* residual =
        frame.data<float>(problem_.epilogue.residual) + rows.begin * run.residual_stride;
    for (int64_t group = groups.begin; group < groups.end; ++group) {
      const int64_t column = group * fast_.group_columns;
      const auto [left, left_stride] = weights_from(column);
      const auto [right, right_stride] = weights_from(column + kernels_.nr);
      const FastGemmArgs args{
          .a = packed,
          .extent = {rows.size(), std::min(fast_.group_columns, shape_.n - column)},
          .b = {left, right},
          .b_stride = {left_stride, right_stride},
          .k = shape_.k,
          .row_factors = balance_.row_factors.data(),
          .column_factors = &balance_.column_factors[column],
          .column_scales = &balance_.column_scales[column],
          .bias = &problem_.constant_weights->bias[column],
          .residual = epilogue.kernel_adds_residual()
                          ? ConstRows{residual + column, run.residual_stride}
                          : ConstRows(),
          .clamp = epilogue.kernel_clamp(),
          .c = {c + column, run.output_stride},
          .sums = floats_at(scratch, offsets_.sums),
          .next_weights = weights_after(group)};
      kernels_.multiply(args);
      epilogue.finish(args.extent, args.c, {residual + column, run.residual_stride},
                      {args.c.data, args.c.stride});
      poll_cancellation(args.extent.rows * args.extent.columns * shape_.k);
    }
    const Range columns{groups.begin * fast_.group_columns,
                        std::min(groups.end * fast_.group_columns, shape_.n)};
    redo_left_out(frame, rows, columns, packed.scales, scratch);
  }

  /// The plain GEMM computes the rows that were left out.
  void redo_left_out(const Frame& frame, Range rows, Range columns, const float* scales,
                     std::byte* scratch) const {
    const float* const end = scales + rows.size();
    for (const float* first = std::find(scales, end, 0); first != end;) {
      const float* last = std::find_if(first, end, [](float scale) { return scale != 0; });
      plain_->run_pixels(frame, {rows.begin + (first - scales), rows.begin + (last - scales)},
                         columns, scratch);
      first = std::find(last, end, 0);
    }
  }

  const FastGemmKernels& kernels_;
  std::shared_ptr<const BlockedGemm> plain_;
  const GemmProblem& problem_;
  GemmShape shape_;
  FastShape fast_;
  const Balance& balance_;
  int64_t blocks_;
  int64_t column_blocks_;
  Offsets offsets_{};
  mutable std::vector<int64_t>
      packed_blocks_;  ///< The block that each thread's scratch memory has.
};

/// A window that is much dilated has many taps on padding, which the plain GEMM skips.
bool suits_fast_gemm(const Machine& machine, const BlockedGemm& plain) {
  const GemmProblem& problem = plain.problem();
  const GemmShape& shape = plain.shape();
  return machine.uses_fast_gemm && problem.constant_weights != nullptr &&
         problem.constant_weights->balance && !problem.epilogue.quantization && shape.groups == 1 &&
         shape.k > 0 && plain.pixel_run().length == shape.m &&
         !needs_split_k(*problem.kernel, shape.k) &&
         4 * problem.window.y.before <= problem.input.shape[kHeight] + 3;
}

}  // namespace

GemmPlan fastest_gemm(Planner& planner, const std::shared_ptr<const BlockedGemm>& plain) {
  constexpr double kMaxRelativeCost = 0.97;
  const Machine& machine = planner.machine();
  const GemmShape& shape = plain->shape();
  GemmPlan usual{plain->problem().profile_name(), plain};
  if (!suits_fast_gemm(machine, *plain)) {
    return usual;
  }
  const FastShape paired(machine, shape, false);
  const FastShape strassen(machine, shape, true);
  // A layer whose weights are few may gain more by depth-first tiling.
  const bool may_be_tiled = shape.m > plain->problem().input.shape[kWidth] &&
                            plain->weight_bytes() <= machine.l2_bytes / 2;
  const double paired_cost = paired.relative_cost(shape);
  const double strassen_cost = may_be_tiled ? INFINITY : strassen.relative_cost(shape);
  if (std::min(paired_cost, strassen_cost) > kMaxRelativeCost) {
    return usual;
  }
  const PackedWeights& weights = *plain->problem().constant_weights;
  std::call_once(weights.balance->is_found, [&] {
    weights.balance->balance = balance_of(weights, {shape.k, shape.n});
  });
  const std::optional<Balance>& balance = weights.balance->balance;
  if (balance && !balance->has_twin_columns && strassen_cost < paired_cost) {
    return {"strassen", std::make_shared<FastGemm>(planner, plain, strassen, *balance),
            /*takes_bands=*/false};
  }
  if (balance && paired_cost <= kMaxRelativeCost) {
    return {"fast gemm", std::make_shared<FastGemm>(planner, plain, paired, *balance)};
  }
  return usual;
}

}  // namespace hexrun::cpu
