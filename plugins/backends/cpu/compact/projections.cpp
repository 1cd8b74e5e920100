#include "cpu/compact/projections.hpp"

#include "cpu/gemm/prefetch.hpp"
#include "cpu/gemm/run.hpp"
#include "cpu/runtime/cancellation.hpp"

namespace hexrun::cpu {
namespace {

/// Decoding a block of weights takes about as long as multiplying this many rows by it.
constexpr int64_t kMostGemvRows = 2;

/// A task with this many rows spends about a hundredth of its time on decoding.
constexpr int64_t kRowsPerTask = 288;

/// The results of one call of a kernel stay in the first-level cache for the epilogue.
constexpr int64_t kRowsPerCall = 24;
constexpr int64_t kMostColumns = 256;

/// A GEMV's task is long enough to repay the start of its streams, and short enough to cancel.
constexpr int64_t kLeastGemvBytes = 32 << 10;
constexpr int64_t kMostGemvBytes = 2 << 20;

class ProjectionWork {
 public:
  ProjectionWork(Planner& planner, const ProjectionInput& input,
                 std::vector<Projection> projections)
      : kernels_(planner.kernels()),
        projections_(std::move(projections)),
        layout_(projections_[0].weights->layout),
        input_(input.matrix),
        norm_(input.norm),
        rows_(input_.shape[0]),
        is_gemv_(rows_ <= kMostGemvRows),
        is_int8_(input.allows_int8 && layout_.has_codes() && layout_.block % kInt8Group == 0),
        method_(is_int8_ ? kernel(layout_).int8 : kernel(layout_).floats),
        add_(find_kernel(kernels_.elementwise->binary, base::OpKind::kAdd)),
        multiply_(find_kernel(kernels_.elementwise->binary, base::OpKind::kMul)),
        row_blocks_(divide_up(rows_, kRowsPerTask)) {
    if (is_gemv_ || is_int8_) {
      const Axes shape{rows_,
                       round_up(prepared_row_bytes(layout_, is_int8_), sdk::kCacheLineBytes)};
      prepared_ = planner.temporary(HXR_U8, shape, row_major(2));
    }
    floats_ = norm_ && !prepared_ ? planner.temporary(HXR_F32, input_.shape, row_major(2)) : input_;
    cut_columns(planner.machine());
    const int64_t row_bytes = norm_ ? input_.shape[1] * element_bytes(HXR_F32) : 0;
    planner.reserve_scratch(std::max(2 * decoded_bytes_ + gate_tile_bytes(), row_bytes));
  }

  const char* name() const {
    if (is_int8_) {
      return is_gemv_ ? "int8 gemv" : "int8 block gemm";
    }
    return is_gemv_ ? "gemv" : "gemm";
  }

  std::vector<View> touched() const {
    std::vector<View> views{input_, prepared_.value_or(floats_)};
    for (const Projection& projection : projections_) {
      views.insert(views.end(), {projection.epilogue.output, projection.epilogue.residual});
    }
    return views;
  }

  void operator()(const Frame& frame) const {
    if (prepared_ || norm_) {
      prepare(frame);
    }
    const int64_t blocks = std::ssize(blocks_);
    sdk::parallel_for(row_blocks_ * blocks, [&](int64_t task, size_t thread) {
      run_task(frame, part_of(rows_, task / blocks, row_blocks_), blocks_[task % blocks],
               frame.scratch(thread));
    });
  }

 private:
  struct ColumnBlock {
    size_t projection;
    Range columns;
  };

  const CompactKernel& kernel(const CompactLayout& layout) const {
    return (*kernels_.compact)[layout.type];
  }

  int64_t gate_tile_bytes() const {
    return std::min(rows_, kRowsPerCall) * block_columns_ * element_bytes(HXR_F32);
  }

  /// A GEMM's block must fit the second-level cache once it is decoded, and there must be enough
  /// blocks for the threads to finish together.
  void cut_columns(const Machine& machine) {
    const int64_t per_thread = is_gemv_ ? 4 : 8;
    const bool expands = !is_gemv_ && !is_int8_;
    const int64_t unit = expands ? kernels_.gemm->f32().nr
                                 : kernels_.compact->width * (is_gemv_ ? kWeightStreams : 1);
    const int64_t decoded =
        expands ? layout_.k * element_bytes(HXR_F32) : unpacked_column_bytes(layout_);
    int64_t total = 0;
    int64_t matrices = 1;
    for (const Projection& projection : projections_) {
      total += projection.weights->columns;
      matrices = projection.gate != nullptr ? 2 : matrices;
    }
    const int64_t tasks =
        num_threads() > 1 ? divide_up(num_threads() * per_thread, row_blocks_) : 1;
    int64_t columns = divide_up(total, tasks);
    if (is_gemv_) {
      const int64_t bytes = matrices * layout_.column_bytes();
      columns = std::clamp(columns, kLeastGemvBytes / bytes, kMostGemvBytes / bytes);
    } else {
      columns = std::min({columns, kMostColumns, machine.l2_bytes / 4 / decoded / matrices});
    }
    block_columns_ = std::max(columns / unit * unit, unit);
    decoded_bytes_ = is_gemv_ ? 0 : round_up(block_columns_ * decoded, sdk::kCacheLineBytes);
    for (size_t i = 0; i < projections_.size(); ++i) {
      const int64_t count = projections_[i].weights->columns;
      for (int64_t first = 0; first < count; first += block_columns_) {
        blocks_.push_back({i, {first, std::min(first + block_columns_, count)}});
      }
    }
  }

  void prepare(const Frame& frame) const {
    const int64_t count = input_.shape[1];
    parallel_for_ranges(rows_, kTaskElements / layout_.k, [&](Range rows, size_t thread) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        const float* x = frame.data<float>(input_) + row * input_.strides[0];
        if (norm_) {
          float* normed = prepared_ ? reinterpret_cast<float*>(frame.scratch(thread))
                                    : frame.data<float>(floats_) + row * floats_.strides[0];
          kernels_.normalization->layer_norm(*norm_, {1, count}, {x, count}, {normed, count});
          x = normed;
        }
        if (prepared_) {
          method_.prepare(layout_, x, count,
                          frame.pointer(*prepared_).bytes() + row * prepared_->strides[0]);
        }
      }
    });
  }

  /// Returns the columns' weights as `multiply` reads them.
  PanelStreams decode(const CompactWeights& weights, Range columns, std::byte* to) const {
    if (is_gemv_) {
      return weights.streams_at(columns.begin);
    }
    const CompactLayout& layout = weights.layout;
    const int64_t nr = kernels_.gemm->f32().nr;
    for (int64_t i = 0; i < columns.size(); i += kernels_.compact->width) {
      const std::byte* panel = weights.panel_at(columns.begin + i);
      if (is_int8_) {
        kernel(layout).unpack(layout, panel, to + i * unpacked_column_bytes(layout));
      } else {
        kernel(layout).expand(layout, panel,
                              {reinterpret_cast<float*>(to) + i / nr * nr * layout.k + i % nr, nr});
      }
    }
    return {to};
  }

  void multiply(const Frame& frame, const CompactWeights& weights, const PanelStreams& b,
                Range rows, Range columns, Rows c, int64_t call) const {
    const float* bias = weights.bias.data() + columns.begin;
    if (!prepared_) {
      const ConstRows a{frame.data<float>(floats_) + rows.begin * floats_.strides[0],
                        floats_.strides[0]};
      const Extent extent{rows.size(), columns.size()};
      return multiply_expanded(extent, a, b[0], bias, c,
                               prefetch_panel(weights, columns.end + call * weights.width, extent));
    }
    const int64_t stride = prepared_->strides[0];
    CompactArgs args{weights.layout,
                     {rows.size(), columns.size()},
                     {frame.pointer(*prepared_).bytes() + rows.begin * stride, stride},
                     b,
                     bias,
                     c};
    if (is_gemv_) {
      const CompactKernel& own = kernel(weights.layout);
      for (int64_t row = 0; row < rows.size(); ++row) {
        (is_int8_ ? own.int8 : own.floats).gemv(args);
        args.a.data += stride;
        args.c.data += c.stride;
      }
    } else {
      kernel(weights.layout).gemm_int8(args);
    }
    poll_cancellation(rows.size() * columns.size() * layout_.k);
  }

  /// Each call of the fp32 GEMM fetches one of the next block's packed panels.
  Prefetch prefetch_panel(const CompactWeights& weights, int64_t column, Extent extent) const {
    if (column >= weights.columns) {
      return no_prefetch(&weights);
    }
    return spread_prefetch(kernels_.gemm->f32(), extent, layout_.k,
                           {weights.panel_at(column), HXR_U8}, weights.panel_bytes);
  }

  /// The GEMM wants a narrow last panel to be dense, so this moves that one's results from a whole
  /// panel's.
  void multiply_expanded(Extent extent, ConstRows a, const std::byte* b, const float* bias, Rows c,
                         Prefetch prefetch) const {
    const GemmKernel& gemm = kernels_.gemm->f32();
    const auto run = [&](int64_t first, int64_t count, Rows to, const float* own_bias) {
      run_gemm(gemm,
               {.m = extent.rows,
                .n = count,
                .k = input_.shape[1],
                .a = {a.data, a.stride},
                .b = reinterpret_cast<const float*>(b) + first * layout_.k,
                .panel_stride = layout_.k * gemm.nr,
                .c = {to.data, to.stride},
                .output_stage = {own_bias}},
               prefetch);
    };
    const int64_t rest = extent.columns % gemm.nr;
    const int64_t whole = extent.columns - rest;
    if (whole > 0) {
      run(0, whole, c, bias);
    }
    if (rest > 0) {
      std::array<float, kRowsPerCall * kMaxNr> tile;  // NOLINT: the GEMM writes it.
      std::array<float, kMaxNr> last_bias{};
      std::copy_n(bias + whole, rest, last_bias.begin());
      run(whole, gemm.nr, {tile.data(), gemm.nr}, last_bias.data());
      for (int64_t row = 0; row < extent.rows; ++row) {
        std::copy_n(&tile[row * gemm.nr], rest, c.data + row * c.stride + whole);
      }
    }
  }

  void run_task(const Frame& frame, Range all_rows, const ColumnBlock& block,
                std::byte* scratch) const {
    const Projection& projection = projections_[block.projection];
    const Epilogue& epilogue = projection.epilogue;
    const Range columns = block.columns;
    const PanelStreams weights = decode(*projection.weights, columns, scratch);
    const PanelStreams gate = projection.gate != nullptr
                                  ? decode(*projection.gate, columns, scratch + decoded_bytes_)
                                  : PanelStreams();
    const int64_t calls = divide_up(all_rows.size(), kRowsPerCall);
    for (int64_t call = 0; call < calls; ++call) {
      // The fp32 GEMM evens out the tiles of a call, and the int8 GEMM wants whole ones.
      const Range share = is_int8_ ? Range{call * kRowsPerCall,
                                           std::min((call + 1) * kRowsPerCall, all_rows.size())}
                                   : part_of(all_rows.size(), call, calls);
      const int64_t first = all_rows.begin + share.begin;
      const Range rows{first, first + share.size()};
      const Extent extent{rows.size(), columns.size()};
      const auto tile_of = [&](const View& view) {
        return Rows{frame.data<float>(view) + first * view.strides[0] + columns.begin,
                    view.strides[0]};
      };
      const Rows c = tile_of(epilogue.output);
      multiply(frame, *projection.weights, weights, rows, columns, c, call);
      if (gate[0] != nullptr) {
        const Rows factors{reinterpret_cast<float*>(scratch + 2 * decoded_bytes_), columns.size()};
        multiply(frame, *projection.gate, gate, rows, columns, factors, call);
        projection.gate_activation.apply_in_place(extent, factors);
        multiply_(extent, {c}, {factors}, c);
      }
      epilogue.inner_activation.apply_in_place(extent, c);
      if (epilogue.has_residual) {
        add_(extent, {c}, {tile_of(epilogue.residual)}, c);
      }
      epilogue.activation.apply_in_place(extent, c);
    }
  }

  const Kernels& kernels_;
  std::vector<Projection> projections_;
  CompactLayout layout_;  ///< The first projection's, which decides the input's form.
  View input_;
  std::optional<LayerNormParameters> norm_;
  int64_t rows_;
  bool is_gemv_;
  bool is_int8_;
  const CompactMethod& method_;
  BinaryKernel add_;
  BinaryKernel multiply_;
  std::optional<View> prepared_;  ///< For every kernel but the fp32 GEMM.
  View floats_;                   ///< What the fp32 GEMM reads: the input, or its norm.

  int64_t row_blocks_;
  int64_t block_columns_ = 0;
  int64_t decoded_bytes_ = 0;  ///< Of one block.
  std::vector<ColumnBlock> blocks_;
};

}  // namespace

void plan_projections(Planner& planner, const ProjectionInput& input,
                      std::vector<Projection> projections) {
  ProjectionWork work(planner, input, std::move(projections));
  const char* name = work.name();
  const std::vector<View> touched = work.touched();
  planner.add_step(name, touched, std::move(work));
}

}  // namespace hexrun::cpu
