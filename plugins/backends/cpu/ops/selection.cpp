// Operators that read integers or booleans: embeddings, masks, and the way from those to floats.
#include <cstring>

#include "cpu/compute/blocks.hpp"
#include "cpu/plan/compiler.hpp"
#include "hexrun/base/slice.hpp"

namespace hexrun::cpu {
namespace {

template <class Index>
void plan_gather(Planner& planner, Node node) {
  const View table = planner.dense(node.input(0));
  const View indices = planner.dense(node.input(1));
  const View output = planner.produce_dense(node.output());
  const size_t axis = node.integer("axis");
  const int64_t extent = table.shape[axis];
  const auto row =
      static_cast<int64_t>(count_bytes(node.output().dtype(), Dims(table.shape).subspan(axis + 1)));
  const int64_t rows = count_elements(Dims(table.shape).first(axis)) * indices.size();
  const bool from_start_only = node.flag("from_start_only");
  const auto size = static_cast<int64_t>(size_of(node.output().dtype()));
  planner.step("gather", {table, indices, output}, [=](const Frame& frame) {
    const std::span<const Index> list(frame.as<Index>(indices), indices.size());
    std::ranges::for_each(list, [&](Index i) { base::checked_index(i, extent, from_start_only); });
    if (output.size() == 0) {
      return;
    }
    const std::byte* from = frame.bytes(table, size);
    std::byte* to = frame.bytes(output, size);
    parallel_for_ranges(rows, kTaskElements * size / row, [&](Range part, size_t) {
      for (int64_t i = part.begin; i < part.end; ++i) {
        const int64_t index = list[i % list.size()];
        const int64_t source = i / std::ssize(list) * extent + (index < 0 ? index + extent : index);
        std::memcpy(to + i * row, from + source * row, row);
      }
    });
  });
}

Operation compile_gather(Compiler& compiler, Node node) {
  compiler.operands(node);
  const auto plan = node.input(1).dtype() == HXR_I32 ? plan_gather<int32_t> : plan_gather<int64_t>;
  return [=](Planner& planner) { plan(planner, node); };
}

/// Plans `function` of each element of the node's inputs, whose types are `From`.
template <class... From, class Function>
void plan_elements(Planner& planner, Node node, const Function& function) {
  constexpr size_t kInputs = sizeof...(From);
  std::array<View, kInputs + 1> views;
  for (size_t i = 0; i < kInputs; ++i) {
    views[i] = planner.view(node.input(i)).broadcast_to(planner.shape(node.output()));
  }
  views.back() = planner.produce(node.output(), views[kInputs - 1].order());
  const auto kernel = [=]<size_t... Index>(const Block<kInputs + 1>& block,
                                           std::index_sequence<Index...>) {
    const std::tuple inputs{block.template rows<From>(Index).data...};
    const Rows out = block.rows(kInputs);
    for (int64_t row = 0; row < block.extent.rows; ++row) {
      for (int64_t i = 0; i < block.extent.columns; ++i) {
        out.data[row * out.stride + i] =
            function(std::get<Index>(inputs)[row * block.down[Index] + i * block.across[Index]]...);
      }
    }
  };
  planner.row_step(node.get()->op, {views.begin(), views.end()},
                   block_pass(views, [=](const auto& block) {
                     kernel(block, std::index_sequence_for<From...>());
                   }));
}

Operation compile_where(Compiler& compiler, Node node) {
  compiler.operands(node);
  return [=](Planner& planner) {
    plan_elements<bool, float, float>(
        planner, node, [](bool holds, float yes, float no) { return holds ? yes : no; });
  };
}

template <class From>
void plan_cast(Planner& planner, Node node) {
  plan_elements<From>(planner, node, [](From x) { return static_cast<float>(x); });
}

using PlanCast = void (*)(Planner&, Node);

PlanCast cast_from(hxr_dtype dtype) {
  constexpr std::array<std::pair<hxr_dtype, PlanCast>, 4> kPlans{{{HXR_BOOL, plan_cast<uint8_t>},
                                                                  {HXR_U8, plan_cast<uint8_t>},
                                                                  {HXR_I32, plan_cast<int32_t>},
                                                                  {HXR_I64, plan_cast<int64_t>}}};
  const auto* found = std::ranges::find(kPlans, dtype, &std::pair<hxr_dtype, PlanCast>::first);
  supported_if(found != kPlans.end(), "it does not convert ", name_of(dtype));
  return found->second;
}

Operation compile_cast(Compiler& compiler, Node node) {
  compiler.operands(node);
  return [=, plan = cast_from(node.input(0).dtype())](Planner& planner) { plan(planner, node); };
}

}  // namespace

OperationKinds selection_operations() {
  return {{"gather", compile_gather, nullptr, kAnyType},
          {"where", compile_where},
          {"cast", compile_cast, [](Node node) { cast_from(node.input(0).dtype()); }}};
}

}  // namespace hexrun::cpu
