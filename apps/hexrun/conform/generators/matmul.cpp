// Cases of matmul, attention and recurrent layers.
#include "conform/generators/generators.hpp"

namespace hexrun::cli::conform {
namespace {

constexpr ValueRange kSmall{HXR_F32, -0.2, 0.2};

Shape batched(Shape batch, int64_t m, int64_t n) {
  batch.insert(batch.end(), {m, n});
  return batch;
}

Name matmul(CaseBuilder& builder) {
  Shape batch(builder.one_of({0, 0, 1, 2, 4}));
  std::ranges::generate(batch, [&] { return builder.extent(1, 3); });
  const bool has_long_k = batch.empty() && builder.chance(0.3);
  const int64_t m =
      has_long_k ? builder.extent(1, 3) : builder.extent(1, batch.size() < 2 ? 300 : 20);
  const int64_t n = builder.channels(130);
  const bool has_weights = builder.chance(0.5);
  const int64_t k = has_long_k ? builder.pick(500, 5000)
                               : (has_weights ? builder.channels(256) : builder.extent(1, 70));
  const Name a = builder.strided_input(batched(builder.broadcastable_to(batch), m, k));
  const Name b =
      has_weights ? builder.constant({k, n}, kSmall)
                  : builder.strided_input(batched(builder.broadcastable_to(batch), k, n), kSmall);
  return builder.epilogue(builder.op("matmul", {a, b}), batched(batch, m, n));
}

Name quantized_matmul(CaseBuilder& builder) {
  const int64_t k = builder.channels(515);
  const int64_t n = builder.channels(130);
  return builder.op(
      "quantized_matmul",
      {builder.strided_input({builder.extent(1, 40), k}, {HXR_U8, 0, 255}), builder.scalar(0.01),
       builder.scalar(120, HXR_U8), builder.constant({k, n}, {HXR_I8, -127, 127}),
       builder.constant({n}, {HXR_F32, 0.001, 0.002}), builder.scalar(0, HXR_I8)});
}

Name attention(CaseBuilder& builder) {
  const Shape heads{builder.extent(1, 2), builder.pick(1, 3)};
  const int64_t queries = builder.extent(1, 70);
  const int64_t keys = builder.extent(1, 70);
  const int64_t head_size = builder.channels(64);
  Names operands{builder.strided_input(batched(heads, queries, head_size)),
                 builder.strided_input(batched(heads, head_size, keys)),
                 builder.strided_input(batched(heads, keys, builder.channels(64)))};
  if (builder.chance(0.6)) {
    operands.push_back(builder.strided_input(
        builder.broadcastable_to(batched(heads, queries, keys)), {HXR_F32, -20, 0}));
  }
  return builder.op("attention", operands, {{"scale", 0.25}});
}

/// The case goes by way of ONNX's RNN, GRU and LSTM, whose lowerings prepare the operands.
Name recurrent(CaseBuilder& builder) {
  const auto [op, gates] =
      builder.one_of<std::pair<const char*, int64_t>>({{"RNN", 1}, {"GRU", 3}, {"LSTM", 4}});
  const auto [direction, directions] = builder.one_of<std::pair<const char*, int64_t>>(
      {{"forward", 1}, {"reverse", 1}, {"bidirectional", 2}});
  const int64_t features = builder.channels(33);
  const int64_t hidden = builder.channels(33);
  return builder.onnx_op(op,
                         {builder.input({builder.extent(1, 9), builder.extent(1, 4), features}),
                          builder.constant({directions, gates * hidden, features}, kSmall),
                          builder.constant({directions, gates * hidden, hidden}, kSmall),
                          builder.constant({directions, 2 * gates * hidden})},
                         {{"hidden_size", hidden}, {"direction", direction}});
}

Name general_recurrent(CaseBuilder& builder) {
  const int64_t features = builder.channels(33);
  const int64_t hidden = builder.channels(33);
  return builder.onnx_op(
      "RNN",
      {builder.input({builder.extent(1, 9), builder.extent(1, 4), features}),
       builder.constant({1, hidden, features}, kSmall),
       builder.constant({1, hidden, hidden}, kSmall)},
      {{"hidden_size", hidden}, {"activations", builder.one_of({"Elu", "Softsign", "Softplus"})}});
}

}  // namespace

Generators matmul_generators() {
  return {{"matmul", matmul, 8},
          {"quantized_matmul", quantized_matmul, 2},
          {"attention", attention, 3},
          {"recurrent", recurrent, 2},
          {"general_recurrent", general_recurrent, 1}};
}

}  // namespace hexrun::cli::conform
