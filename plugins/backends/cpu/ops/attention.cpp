// Attention, a few queries at a time, so that the scores never leave the first-level cache.
#include "cpu/compute/blocks.hpp"
#include "cpu/compute/packing.hpp"
#include "cpu/plan/compiler.hpp"

namespace hexrun::cpu {
namespace {

enum Operand : uint8_t { kQueries, kKeys, kValues, kMask, kOutput };

constexpr int64_t kTilesAtOnce = 3;

/// Each is a stack of matrices with contiguous rows. The keys' columns are the values' rows.
using Stacks = std::array<View, 5>;

int64_t rows_of(const View& stack) { return stack.shape[stack.shape.size() - 2]; }
int64_t row_stride(const View& stack) { return stack.strides[stack.shape.size() - 2]; }

MatrixLayout layout_of(const View& stack) {
  return {.depth = rows_of(stack),
          .depth_stride = row_stride(stack),
          .columns = stack.shape.back(),
          .column_stride = stack.strides.back()};
}

sdk::LoopNest<5> matrices_of(const Stacks& stacks) {
  std::array<Axes, 5> strides;
  std::ranges::transform(stacks, strides.begin(), &View::strides);
  return {Dims(stacks[kOutput].shape).first(stacks[kOutput].shape.size() - 2), strides};
}

/// A task packs one matrix's keys and values for itself, and then takes some of its queries.
class AttentionPass {
 public:
  AttentionPass(Planner& planner, const Stacks& stacks, float scale, bool is_masked)
      : kernels_(planner.kernels()),
        stacks_(stacks),
        matrices_(matrices_of(stacks)),
        keys_(layout_of(stacks[kKeys])),
        values_(layout_of(stacks[kValues])),
        scale_(scale),
        is_masked_(is_masked),
        width_(padded_columns(kernels_, keys_.columns)) {
    planner.need_scratch(scores_offset() + kTilesAtOnce * kernels_.tile_rows * width_);
  }

  void operator()(const Frame& frame) const {
    // Packing costs as much as a few tiles, so a matrix is cut only if threads would be idle.
    const int64_t tiles = divide_up(rows_of(stacks_[kOutput]), kTilesAtOnce * kernels_.tile_rows);
    const int64_t wanted = num_workers() > 1 ? 2 * num_workers() : 1;
    const int64_t parts = std::min(divide_up(wanted, matrices_.count()), divide_up(tiles, 2));
    sdk::parallel_for(matrices_.count() * parts, [&](int64_t task, size_t worker) {
      const auto at = matrices_.offsets(task / parts);
      float* own = frame.scratch(worker);
      pack_matrix(kernels_, keys_, frame[stacks_[kKeys]] + at[kKeys], own);
      pack_matrix(kernels_, values_, frame[stacks_[kValues]] + at[kValues], own + values_offset());
      const Range share = part_of(tiles, task % parts, parts);
      for (int64_t tile = share.begin; tile < share.end; ++tile) {
        attend(frame, at, part_of(rows_of(stacks_[kOutput]), tile, tiles), own);
      }
    });
  }

 private:
  int64_t values_offset() const { return keys_.depth * width_; }
  int64_t scores_offset() const {
    return values_offset() + values_.depth * padded_columns(kernels_, values_.columns);
  }

  void attend(const Frame& frame, const sdk::LoopNest<5>::Offsets& at, Range rows,
              float* own) const {
    const auto rows_in = [&](Operand operand) {
      const int64_t stride = row_stride(stacks_[operand]);
      return Rows{frame[stacks_[operand]] + at[operand] + rows.begin * stride, stride};
    };
    const Rows scores{own + scores_offset(), width_};
    const Extent extent{rows.size(), keys_.columns};
    multiply(kernels_, extent, rows_in(kQueries), {own, nullptr, keys_.depth}, scores);
    kernels_.softmax(extent, scores, scale_, is_masked_ ? rows_in(kMask) : Rows(), scores);
    multiply(kernels_, {rows.size(), values_.columns}, scores,
             {own + values_offset(), nullptr, values_.depth}, rows_in(kOutput));
  }

  const Kernels& kernels_;
  Stacks stacks_;
  sdk::LoopNest<5> matrices_;
  MatrixLayout keys_;
  MatrixLayout values_;
  float scale_;
  bool is_masked_;
  int64_t width_;  ///< Of a row of scores.
};

/// Heads are usually joined next, so the output is laid out as the transpose that reads it wants.
Order output_order(Value output) {
  const Node user = output.only_user();
  const bool keeps_rows = user.is("transpose") && user.ints("axes").back() == output.rank() - 1;
  return keeps_rows ? Order(user.ints("axes")) : row_major(output.rank());
}

void plan_attention(Planner& planner, Node node) {
  const Order order = output_order(node.output());
  const View output = planner.produce(node.output(), order);
  const int64_t length = rows_of(planner.view(node.input(kValues)));
  const int64_t depth = planner.shape(node.input(kQueries)).back();
  const auto spread = [&](const View& stack, int64_t rows, int64_t columns) {
    Axes shape = output.shape;
    shape[shape.size() - 2] = rows;
    shape.back() = columns;
    return stack.broadcast_to(shape);
  };
  const auto with_rows = [&](Operand operand, int64_t columns) {
    const View stack = spread(planner.view(node.input(operand)), rows_of(output), columns);
    return stack.is_contiguous(order.back()) ? stack : planner.copy(stack, row_major(order.size()));
  };
  const bool is_masked = static_cast<bool>(node.input(kMask));
  const Stacks stacks{with_rows(kQueries, depth),
                      spread(planner.view(node.input(kKeys)), depth, length),
                      spread(planner.view(node.input(kValues)), length, output.shape.back()),
                      is_masked ? with_rows(kMask, length) : output, output};
  const AttentionPass pass(planner, stacks, static_cast<float>(node.real("scale")), is_masked);
  planner.step("attention", {stacks.begin(), stacks.end()}, pass);
}

Operation compile_attention(Compiler& compiler, Node node) {
  compiler.operands(node);
  return [=](Planner& planner) { plan_attention(planner, node); };
}

}  // namespace

OperationKinds attention_operations() { return {{"attention", compile_attention}}; }

}  // namespace hexrun::cpu
