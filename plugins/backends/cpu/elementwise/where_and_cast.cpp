// `where`, and the casts that turn masks, integers and 16-bit floats into f32, or f32 into 16-bit
// floats. They are scalar loops.
#include "cpu/plan/operator_table.hpp"
#include "cpu/runtime/block_loop.hpp"
#include "internal/float16.hpp"

namespace hexrun::cpu {
namespace {

/// Plans `function` of each element of the node's inputs, whose types are `From`.
template <class... From, class Function>
void plan_scalar_loop(Planner& planner, Node node, const std::array<Value, sizeof...(From)>& inputs,
                      const Function& function) {
  constexpr size_t kInputs = sizeof...(From);
  std::array<View, kInputs + 1> views;
  for (size_t i = 0; i < kInputs; ++i) {
    views[i] = planner.view(inputs[i]).broadcast_to(planner.shape(node.output()));
  }
  views.back() = planner.produce(node.output(), views[kInputs - 1].order());
  const auto kernel = [=]<size_t... Index>(const Block<kInputs + 1>& block,
                                           std::index_sequence<Index...>) {
    const std::tuple sources{block.template rows<From>(Index).data...};
    const auto output = block.template rows<std::invoke_result_t<Function, From...>>(kInputs);
    for (int64_t row = 0; row < block.extent.rows; ++row) {
      for (int64_t i = 0; i < block.extent.columns; ++i) {
        output.data[row * output.stride + i] = function(std::get<Index>(
            sources)[row * block.row_strides[Index] + i * block.column_strides[Index]]...);
      }
    }
  };
  planner.add_row_step(node.get()->op, {views.begin(), views.end()},
                       block_loop(views, [=](const auto& block) {
                         kernel(block, std::index_sequence_for<From...>());
                       }));
}

Operation compile_where(Compiler& compiler, Node node) {
  compiler.keep_inputs(node);
  return [where = base::Where(node)](Planner& planner) {
    plan_scalar_loop<bool, float, float>(planner, where,
                                         {where.condition(), where.if_true(), where.if_false()},
                                         [](bool condition, float if_true, float if_false) {
                                           return condition ? if_true : if_false;
                                         });
  };
}

template <class From>
float to_float(From x) {
  if constexpr (std::is_arithmetic_v<From>) {
    return static_cast<float>(x);
  } else {
    return decode_float16(element_dtype<From>(), x.bits);
  }
}

template <class From>
void plan_to_float(Planner& planner, const base::Cast& cast) {
  plan_scalar_loop<From>(planner, cast, {cast.x()}, [](From x) { return to_float(x); });
}

template <class To, uint16_t (*Encode)(float)>
void plan_from_float(Planner& planner, const base::Cast& cast) {
  plan_scalar_loop<float>(planner, cast, {cast.x()}, [](float x) { return To{Encode(x)}; });
}

struct CastRow {
  hxr_dtype from;
  hxr_dtype to;
  void (*plan)(Planner&, const base::Cast&);
};

constexpr auto kCastRows = std::to_array<CastRow>({
    {HXR_BOOL, HXR_F32, plan_to_float<uint8_t>},
    {HXR_U8, HXR_F32, plan_to_float<uint8_t>},
    {HXR_I32, HXR_F32, plan_to_float<int32_t>},
    {HXR_I64, HXR_F32, plan_to_float<int64_t>},
    {HXR_F16, HXR_F32, plan_to_float<Float16>},
    {HXR_BF16, HXR_F32, plan_to_float<BFloat16>},
    {HXR_F32, HXR_F16, plan_from_float<Float16, float_to_f16>},
    {HXR_F32, HXR_BF16, plan_from_float<BFloat16, float_to_bf16>},
});

/// Throws, to decline the node, if there is no row for it.
const CastRow& cast_row(Node node) {
  const hxr_dtype from = base::Cast(node).x().dtype();
  const hxr_dtype to = node.output().dtype();
  const auto* row = std::ranges::find_if(
      kCastRows, [&](const CastRow& one) { return one.from == from && one.to == to; });
  supported_if(row != kCastRows.end(), "the CPU backend has no cast from ", name_of(from), " to ",
               name_of(to));
  return *row;
}

Operation compile_cast(Compiler& compiler, Node node) {
  compiler.keep_inputs(node);
  return [cast = base::Cast(node), plan = cast_row(node).plan](Planner& planner) {
    plan(planner, cast);
  };
}

}  // namespace

OperatorRows where_and_cast_operators() {
  return {
      {OpKind::kWhere, compile_where},
      {OpKind::kCast, compile_cast, [](Node node) { cast_row(node); }, kAnyType},
  };
}

}  // namespace hexrun::cpu
