// `gather`, of any type, which is how a model looks up its embeddings. A large table of f32 is
// held in 16 bits if that changes none of its numbers.
#include <cstring>

#include "cpu/compact/weights.hpp"
#include "cpu/plan/operator_table.hpp"
#include "hexrun/base/slice.hpp"
#include "internal/float16.hpp"

namespace hexrun::cpu {
namespace {

/// `narrow` is the table as bf16, or null.
template <class Index>
void plan_gather(Planner& planner, const base::Gather& node, const uint16_t* narrow) {
  const Dims shape = planner.shape(node.x());
  const View indices = planner.dense(node.indices());
  const std::optional<View> table =
      narrow != nullptr ? std::nullopt : std::optional(planner.dense(node.x()));
  const View output = planner.produce_dense(node.output());
  const hxr_dtype dtype = node.output().dtype();
  const size_t axis = node.axis();
  const int64_t extent = shape[axis];
  const int64_t row_elements = count_elements(shape.subspan(axis + 1));
  const int64_t row_bytes = row_elements * element_bytes(dtype);
  const int64_t rows = count_elements(shape.first(axis)) * indices.size();
  const bool from_start_only = node.from_start_only();
  planner.add_step("gather", {table.value_or(indices), indices, output}, [=](const Frame& frame) {
    const std::span<const Index> list(frame.data<Index>(indices), indices.size());
    for (const Index index : list) {
      base::checked_index(index, extent, from_start_only);
    }
    if (output.size() == 0) {
      return;
    }
    const std::byte* from = table ? frame.pointer(*table).bytes() : nullptr;
    std::byte* to = frame.pointer(output).bytes();
    parallel_for_ranges(rows, kTaskElements / row_elements, [&](Range part, size_t) {
      for (int64_t i = part.begin; i < part.end; ++i) {
        const int64_t index = list[i % list.size()];
        const int64_t source = i / std::ssize(list) * extent + (index < 0 ? index + extent : index);
        if (narrow != nullptr) {
          std::ranges::transform(std::span(narrow + source * row_elements, row_elements),
                                 frame.data<float>(output) + i * row_elements,
                                 [](uint16_t bits) { return bf16_to_float(bits); });
        } else {
          std::memcpy(to + i * row_bytes, from + source * row_bytes, row_bytes);
        }
      }
    });
  });
}

Operation compile_gather(Compiler& compiler, Node node) {
  const base::Gather gather(node);
  const Value table = gather.x();
  const bool is_large = table.is_constant() && table.dtype() == HXR_F32 && table.only_user() &&
                        table.type().size() >= kLeastCompactWeights;
  const std::shared_ptr<const uint16_t> narrow = is_large ? narrow_to_bf16(table) : nullptr;
  compiler.keep(narrow ? Value() : table);
  compiler.keep(gather.indices());
  const auto plan =
      gather.indices().dtype() == HXR_I32 ? plan_gather<int32_t> : plan_gather<int64_t>;
  return [=](Planner& planner) { plan(planner, gather, narrow.get()); };
}

}  // namespace

OperatorRows gather_operators() { return {{OpKind::kGather, compile_gather, nullptr, kAnyType}}; }

}  // namespace hexrun::cpu
