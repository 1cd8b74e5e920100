// Defines an elementwise primitive of one input from a C++ function of one number.
#pragma once

#include "checks.hpp"
#include "convert.hpp"

namespace hexrun::base {

/// Writes `function(x)` for each element x of the call's one input, whose type is of kind K.
template <Kind K, class Function>
void map_elements(Call call, const Function& function) {
  map_chunks(call.input(0), call.output(), [&](const TensorView& from, const TensorView& to) {
    dispatch<K>(from.dtype, [&]<class T>(T) {
      std::ranges::transform(from.elements<const T>(), to.elements<T>().begin(),
                             [&](T x) { return static_cast<T>(function(x)); });
    });
  });
}

/// `id` is an `OpKind` or an `ActivationKind`. The function must be a lambda with no captures.
template <Kind K, class Function>
Op unary(auto id, Function /*stateless*/) {
  const auto run = [](Node /*node*/, Call call) { map_elements<K>(call, Function()); };
  return {.name = op_name(id), .infer = same_type<K>, .cost = named_cost, .run = run};
}

}  // namespace hexrun::base
