// Cases of matrix products, attention and recurrent layers.
#include "conform/generators/generators.hpp"

namespace hexrun::cli::conform {
namespace {

constexpr Fill kSmall{HXR_F32, -0.2, 0.2};

Shape stacked(Shape stack, int64_t rows, int64_t columns) {
  stack.insert(stack.end(), {rows, columns});
  return stack;
}

Name matmul(Draft& d) {
  Shape stack(d.one_of({0, 0, 1, 2, 4}));
  std::ranges::generate(stack, [&] { return d.extent(1, 3); });
  const bool is_deep = stack.empty() && d.chance(0.3);
  const int64_t rows = is_deep ? d.extent(1, 3) : d.extent(1, stack.size() < 2 ? 300 : 20);
  const int64_t columns = d.channels(130);
  const bool has_weights = d.chance(0.5);
  const int64_t depth =
      is_deep ? d.pick(500, 5000) : (has_weights ? d.channels(256) : d.extent(1, 70));
  const Name a = d.awkward(stacked(d.narrowed(stack), rows, depth));
  const Name b = has_weights ? d.constant({depth, columns}, kSmall)
                             : d.awkward(stacked(d.narrowed(stack), depth, columns), kSmall);
  return d.epilogue(d.op("matmul", {a, b}), stacked(stack, rows, columns));
}

Name quantized_matmul(Draft& d) {
  const int64_t depth = d.channels(515);
  const int64_t columns = d.channels(130);
  return d.op("quantized_matmul",
              {d.awkward({d.extent(1, 40), depth}, {HXR_U8, 0, 255}), d.scalar(0.01),
               d.scalar(120, HXR_U8), d.constant({depth, columns}, {HXR_I8, -127, 127}),
               d.constant({columns}, {HXR_F32, 0.001, 0.002}), d.scalar(0, HXR_I8)});
}

Name attention(Draft& d) {
  const Shape heads{d.extent(1, 2), d.pick(1, 3)};
  const int64_t queries = d.extent(1, 70);
  const int64_t keys = d.extent(1, 70);
  const int64_t depth = d.channels(64);
  Names operands{d.awkward(stacked(heads, queries, depth)), d.awkward(stacked(heads, depth, keys)),
                 d.awkward(stacked(heads, keys, d.channels(64)))};
  if (d.chance(0.6)) {
    operands.push_back(d.awkward(d.narrowed(stacked(heads, queries, keys)), {HXR_F32, -20, 0}));
  }
  return d.op("attention", operands, {{"scale", 0.25}});
}

/// By way of ONNX's layers, which prepare its operands.
Name recurrent(Draft& d) {
  const auto [op, gates] =
      d.one_of<std::pair<const char*, int64_t>>({{"RNN", 1}, {"GRU", 3}, {"LSTM", 4}});
  const auto [direction, ways] = d.one_of<std::pair<const char*, int64_t>>(
      {{"forward", 1}, {"reverse", 1}, {"bidirectional", 2}});
  const int64_t features = d.channels(33);
  const int64_t hidden = d.channels(33);
  return d.op(
      op,
      {d.input({d.extent(1, 9), d.extent(1, 4), features}),
       d.constant({ways, gates * hidden, features}, kSmall),
       d.constant({ways, gates * hidden, hidden}, kSmall), d.constant({ways, 2 * gates * hidden})},
      {{"hidden_size", hidden}, {"direction", direction}});
}

Name general_recurrent(Draft& d) {
  const int64_t features = d.channels(33);
  const int64_t hidden = d.channels(33);
  return d.op(
      "RNN",
      {d.input({d.extent(1, 9), d.extent(1, 4), features}),
       d.constant({1, hidden, features}, kSmall), d.constant({1, hidden, hidden}, kSmall)},
      {{"hidden_size", hidden}, {"activations", d.one_of({"Elu", "Softsign", "Softplus"})}});
}

}  // namespace

Generators product_generators() {
  return {{"matmul", matmul, 8},
          {"quantized_matmul", quantized_matmul, 2},
          {"attention", attention, 3},
          {"recurrent", recurrent, 2},
          {"general_recurrent", general_recurrent, 1}};
}

}  // namespace hexrun::cli::conform
