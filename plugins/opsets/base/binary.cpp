// Elementwise operators of two or three inputs, with NumPy's broadcasting: arithmetic, bitwise and
// logical operators, comparisons and `where`.
#include <cmath>

#include "checks.hpp"
#include "convert.hpp"
#include "hexrun/sdk/loop_nest.hpp"

namespace hexrun::base {
namespace {

/// Returns a loop nest whose offsets are the output's and then each input's.
template <size_t Arity>
sdk::LoopNest<Arity + 1> broadcast_loops(Call call) {
  const Dims shape = call.output().shape();
  std::array<sdk::Axes, Arity + 1> strides{sdk::row_major_strides(shape)};
  for (size_t i = 0; i < Arity; ++i) {
    strides[i + 1] = sdk::broadcast_strides(call.input(i).shape(), shape.size());
  }
  return {shape, strides};
}

template <Kind K, bool Compares>
Types infer_binary(Node node, Inputs inputs) {
  const Binary op(node);
  require_kind(inputs[op.a()], K);
  require_same_dtype(inputs[op.a()], inputs[op.b()]);
  return {{Compares ? HXR_BOOL : inputs[op.a()].dtype,
           broadcast(inputs[op.a()].shape(), inputs[op.b()].shape())}};
}

template <Kind K, bool Compares, class Function>
void run_binary(Node node, Call call) {
  const Binary op(node);
  auto outer = broadcast_loops<2>(call);
  const auto row = outer.take_innermost();
  const void* left = call.input(op.a()).data;
  const void* right = call.input(op.b()).data;
  const hxr_dtype dtype = call.input(op.a()).dtype;
  void* result = call.output().data;
  Pacer pacer;
  for (int64_t index = 0; index < outer.count() && row.count > 0; ++index) {
    const auto at = outer.offsets(index);
    pacer.for_each_stretch(row.count, [&](int64_t begin, int64_t end) {
      dispatch<K>(dtype, [&]<class T>(T) {
        using Result = std::conditional_t<Compares, bool, T>;
        const T* a = static_cast<const T*>(left) + at[1];
        const T* b = static_cast<const T*>(right) + at[2];
        Result* out = static_cast<Result*>(result) + at[0];
        for (int64_t i = begin; i < end; ++i) {
          out[i] = static_cast<Result>(Function()(a[i * row.steps[1]], b[i * row.steps[2]]));
        }
      });
    });
  }
}

template <Kind K, bool Compares = false, class Function>
Op binary(OpKind kind, Function /*stateless*/) {
  return {.name = op_name(kind),
          .inputs = 2,
          .infer = infer_binary<K, Compares>,
          .cost = named_cost,
          .run = run_binary<K, Compares, Function>};
}

Types infer_where(Node node, Inputs inputs) {
  const Where where(node);
  require_kind(inputs[where.condition()], Kind::kBool);
  require_same_dtype(inputs[where.if_true()], inputs[where.if_false()]);
  return {{inputs[where.if_true()].dtype, broadcast(inputs[where.condition()].shape(),
                                                    broadcast(inputs[where.if_true()].shape(),
                                                              inputs[where.if_false()].shape()))}};
}

void run_where(Node node, Call call) {
  const Where where(node);
  const auto size = static_cast<int64_t>(size_of(call.output().dtype));
  const auto condition = call.input(where.condition()).elements<const bool>();
  const auto* if_true = static_cast<const std::byte*>(call.input(where.if_true()).data);
  const auto* if_false = static_cast<const std::byte*>(call.input(where.if_false()).data);
  auto* out = static_cast<std::byte*>(call.output().data);
  Pacer().for_each(broadcast_loops<3>(call), [&](const auto& at) {
    const std::byte* chosen = condition[at[1]] ? if_true + at[2] * size : if_false + at[3] * size;
    std::copy_n(chosen, size, out + at[0] * size);
  });
}

}  // namespace

Ops binary_ops() {
  using enum Kind;
  using enum OpKind;
  return {
      binary<kNumber>(kAdd, [](auto a, auto b) { return wrapping(a) + wrapping(b); }),
      binary<kNumber>(kSub, [](auto a, auto b) { return wrapping(a) - wrapping(b); }),
      binary<kNumber>(kMul, [](auto a, auto b) { return wrapping(a) * wrapping(b); }),
      binary<kNumber>(kDiv, [](auto a, auto b) { return divide(a, b); }),
      binary<kNumber>(kMod, [](auto a, auto b) { return modulo(a, b); }),
      binary<kNumber>(kPow, [](auto a, auto b) { return power(a, b); }),
      binary<kNumber>(kMax, [](auto a, auto b) { return std::isnan(a) || a > b ? a : b; }),
      binary<kNumber>(kMin, [](auto a, auto b) { return std::isnan(a) || a < b ? a : b; }),
      binary<kFloat>(kAtan2, [](double a, double b) { return std::atan2(a, b); }),
      binary<kInteger>(kBitAnd, std::bit_and()),
      binary<kInteger>(kBitOr, std::bit_or()),
      binary<kInteger>(kBitXor, std::bit_xor()),
      binary<kInteger>(kShiftLeft, [](auto a, auto b) { return shift<true>(a, b); }),
      binary<kInteger>(kShiftRight, [](auto a, auto b) { return shift<false>(a, b); }),
      binary<kAny, true>(kEqual, std::equal_to()),
      binary<kNumber, true>(kLess, std::less()),
      binary<kNumber, true>(kLessEqual, std::less_equal()),
      binary<kBool>(kAnd, std::logical_and()),
      binary<kBool>(kOr, std::logical_or()),
      {.name = op_name(OpKind::kWhere), .inputs = 3, .infer = infer_where, .run = run_where},
  };
}

}  // namespace hexrun::base
