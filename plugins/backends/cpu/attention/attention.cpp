// The operator `attention`: Vaswani and others, "Attention Is All You Need" (2017).
//
//   output = softmax(scale x Q K^T + mask) V
#include "cpu/attention/flash.hpp"
#include "cpu/attention/layout.hpp"
#include "cpu/attention/packed.hpp"
#include "cpu/plan/operator_table.hpp"

namespace hexrun::cpu {
namespace {

/// Fewer queries, as when a decoder attends to its encoder, do not repay the packing of K and V.
constexpr int64_t kLeastPackedQueries = 7;

/// Returns a batch of matrices as [batch, heads, rows, columns] with contiguous rows, if it can be.
std::optional<View> as_heads(const View& matrices) {
  const Dims shape = matrices.shape;
  const size_t rank = shape.size();
  const auto heads =
      matrices.reshaped(Axes{count_elements(shape.first(std::max<size_t>(rank, 3) - 3)),
                             rank > 2 ? shape[rank - 3] : 1, shape[rank - 2], shape[rank - 1]});
  return heads && heads->is_contiguous(3) ? heads : std::nullopt;
}

void plan_flash(Planner& planner, const base::Attention& node, const Order& order) {
  const View result = planner.produce(node.output(), order);
  const size_t rank = order.size();
  const auto for_each_head = [&](const View& operand, int64_t rows, int64_t columns) {
    Axes shape = result.shape;
    shape[rank - 2] = rows;
    shape[rank - 1] = columns;
    const View whole = operand.broadcast_to(shape);
    const std::optional<View> heads = as_heads(whole);
    return heads ? *heads : as_heads(planner.copy(whole, row_major(rank))).value_or(whole);
  };
  const View given_keys = planner.view(node.keys());
  Order swapped = row_major(given_keys.shape.size());
  std::swap(swapped[swapped.size() - 2], swapped.back());
  const int64_t num_queries = matrix_rows(result);
  const int64_t num_keys = matrix_rows(planner.view(node.values()));
  const int64_t key_size = matrix_rows(given_keys);
  const View queries = for_each_head(planner.view(node.queries()), num_queries, key_size);
  const View keys = for_each_head(given_keys.permuted(swapped), num_keys, key_size);
  const View values = for_each_head(planner.view(node.values()), num_keys, result.shape.back());
  const View mask =
      node.mask() ? for_each_head(planner.view(node.mask()), num_queries, num_keys) : queries;
  const View dense =
      as_heads(result) ? result : planner.temporary(HXR_F32, result.shape, row_major(rank));
  const View output = as_heads(dense).value_or(dense);

  const FlashAttention attention(planner, {.batch = output.shape[0],
                                           .heads = output.shape[1],
                                           .kv_heads = output.shape[1],
                                           .queries = num_queries,
                                           .key_size = key_size,
                                           .value_size = output.shape[3],
                                           .scale = static_cast<float>(node.scale())});
  const auto work = [=, is_masked = static_cast<bool>(node.mask()), starts = Shape(output.shape[0]),
                     ends = Shape(output.shape[0], num_keys)](const Frame& frame) {
    attention.run(frame, {.queries = heads_of(frame, queries),
                          .keys = heads_of(frame, keys),
                          .values = heads_of(frame, values),
                          .output = heads_of(frame, output),
                          .mask = {.biases = is_masked ? heads_of(frame, mask) : Heads<float>()},
                          .starts = starts,
                          .ends = ends,
                          .has_keys = num_keys > 0});
  };
  planner.add_step("attention", {queries, keys, values, mask, output, attention.workspace()}, work);
  planner.add_copy_step(dense, result);
}

Operation compile_attention(Compiler& compiler, Node node) {
  compiler.keep_inputs(node);
  return [attention = base::Attention(node),
          order = attention_output_order(node.output())](Planner& planner) {
    const bool packs = planner.shape(attention.output())[order.size() - 2] >= kLeastPackedQueries;
    (packs ? plan_packed_attention : plan_flash)(planner, attention, order);
  };
}

}  // namespace

OperatorRows attention_operators() { return {{OpKind::kAttention, compile_attention}}; }

}  // namespace hexrun::cpu
