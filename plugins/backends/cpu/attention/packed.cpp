#include "cpu/attention/packed.hpp"

#include "cpu/gemm/packing.hpp"
#include "cpu/gemm/run.hpp"
#include "cpu/normalization/kernels.hpp"

namespace hexrun::cpu {
namespace {

int64_t matrix_row_stride(const View& batch) { return batch.strides[batch.shape.size() - 2]; }

MatrixLayout matrix_layout(const View& batch) {
  return {.k = matrix_rows(batch),
          .k_stride = matrix_row_stride(batch),
          .n = batch.shape.back(),
          .n_stride = batch.strides.back()};
}

class AttentionWork {
 public:
  enum Operand : uint8_t { kQueries, kKeys, kValues, kMask, kOutput, kNumOperands };

  /// Each is a batch with a matrix for each head. The keys are already transposed. The queries, the
  /// mask and the output have contiguous rows.
  using Operands = std::array<View, kNumOperands>;

  AttentionWork(Planner& planner, const Operands& operands, float scale, bool is_masked)
      : gemm_(planner.kernels().gemm->f32()),
        normalization_(*planner.kernels().normalization),
        operands_(operands),
        heads_(head_loops(operands)),
        keys_(matrix_layout(operands[kKeys])),
        values_(matrix_layout(operands[kValues])),
        scale_(scale),
        is_masked_(is_masked),
        block_queries_(kTilesPerBlock * gemm_.mr),
        score_stride_(packed_n(gemm_, keys_.n)) {
    planner.reserve_scratch((scores_offset() + block_queries_ * score_stride_) * sizeof(float));
  }

  void operator()(const Frame& frame) const {
    // Packing costs as much as a few blocks, so a head is cut only if threads would be idle.
    const int64_t queries = matrix_rows(operands_[kOutput]);
    const int64_t blocks = divide_up(queries, block_queries_);
    const int64_t tasks = num_threads() > 1 ? 2 * num_threads() : 1;
    const int64_t per_head = std::min(divide_up(tasks, heads_.count()), divide_up(blocks, 2));
    sdk::parallel_for(heads_.count() * per_head, [&](int64_t task, size_t thread) {
      const Heads::Offsets head = heads_.offsets(task / per_head);
      auto* scratch = reinterpret_cast<float*>(frame.scratch(thread));
      pack_matrix(gemm_, keys_, frame.pointer(operands_[kKeys]) + head[kKeys], scratch);
      pack_matrix(gemm_, values_, frame.pointer(operands_[kValues]) + head[kValues],
                  scratch + values_offset());
      const Range share = part_of(blocks, task % per_head, per_head);
      for (int64_t block = share.begin; block < share.end; ++block) {
        attend(frame, head, part_of(queries, block, blocks), scratch);
      }
    });
  }

 private:
  using Heads = sdk::LoopNest<kNumOperands>;

  static constexpr int64_t kTilesPerBlock = 3;

  static Heads head_loops(const Operands& operands) {
    std::array<Axes, kNumOperands> strides;
    std::ranges::transform(operands, strides.begin(), &View::strides);
    const Dims shape = operands[kOutput].shape;
    return {shape.first(shape.size() - 2), strides};
  }

  // The scratch memory holds the packed keys, the packed values and the scores, in that order.
  int64_t values_offset() const { return keys_.k * score_stride_; }
  int64_t scores_offset() const { return values_offset() + values_.k * packed_n(gemm_, values_.n); }

  void attend(const Frame& frame, const Heads::Offsets& head, Range queries, float* scratch) const {
    const auto rows_of = [&](Operand operand) {
      const int64_t stride = matrix_row_stride(operands_[operand]);
      return Rows{frame.data<float>(operands_[operand]) + head[operand] + queries.begin * stride,
                  stride};
    };
    const Rows scores{scratch + scores_offset(), score_stride_};
    const Extent extent{queries.size(), keys_.n};
    run_float_gemm(gemm_, extent, rows_of(kQueries), {scratch, keys_.k}, scores);
    normalization_.softmax(extent, scores, scale_, is_masked_ ? rows_of(kMask) : Rows(), scores);
    run_float_gemm(gemm_, {queries.size(), values_.n}, scores,
                   {scratch + values_offset(), values_.k}, rows_of(kOutput));
  }

  const GemmKernel& gemm_;
  const NormalizationKernels& normalization_;
  Operands operands_;
  Heads heads_;
  MatrixLayout keys_;
  MatrixLayout values_;
  float scale_;
  bool is_masked_;
  int64_t block_queries_;
  int64_t score_stride_;
};

}  // namespace

void plan_packed_attention(Planner& planner, const base::Attention& node, const Order& order) {
  const View output = planner.produce(node.output(), order);
  const int64_t num_keys = matrix_rows(planner.view(node.values()));
  const int64_t head_size = planner.shape(node.queries()).back();
  const auto for_each_head = [&](Value operand, int64_t rows, int64_t columns) {
    Axes shape = output.shape;
    shape[shape.size() - 2] = rows;
    shape.back() = columns;
    return planner.view(operand).broadcast_to(shape);
  };
  const auto for_each_query = [&](Value operand, int64_t columns) {
    const View batch = for_each_head(operand, matrix_rows(output), columns);
    return batch.is_contiguous(order.back()) ? batch : planner.copy(batch, row_major(order.size()));
  };
  const bool is_masked = static_cast<bool>(node.mask());
  const AttentionWork::Operands operands{
      for_each_query(node.queries(), head_size), for_each_head(node.keys(), head_size, num_keys),
      for_each_head(node.values(), num_keys, output.shape.back()),
      is_masked ? for_each_query(node.mask(), num_keys) : output, output};
  planner.add_step("attention", {operands.begin(), operands.end()},
                   AttentionWork(planner, operands, static_cast<float>(node.scale()), is_masked));
}

}  // namespace hexrun::cpu
