// `random` and `random_normal`: uniform and Gaussian random numbers.
#include <numbers>
#include <random>

#include "checks.hpp"

namespace hexrun::base {
namespace {

Types infer_random(Node node, Inputs inputs) {
  const Random op(node);
  return {inputs[op.shape()].has_shape() ? Type(HXR_F32, inputs.extents(op.shape()))
                                         : Type::of_unknown_rank(HXR_F32)};
}

/// With a seed, every run gives the same numbers, on every machine. Each iteration of a loop has
/// its own stream, unless `repeats` is set. The odd multiplier keeps the streams of neighbouring
/// seeds apart.
void run_random(Node node, Call call) {
  const Random op(node);
  constexpr int kDigits = 24;
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  const uint64_t stream = op.repeats() ? 0 : call.iteration();
  std::mt19937_64 engine(op.seed() ? *op.seed() + stream * kGoldenRatio : std::random_device()());
  std::ranges::generate(call.output().elements<float>(), [&] {
    return static_cast<float>(engine() >> (64 - kDigits)) / (1 << kDigits);
  });
}

/// The Box-Muller transform (1958), from two uniform numbers u and v in [0, 1):
///
///   z = sqrt(-2 log(1 - u)) × cos(2π v)
Values lower_normal(Node node, Builder builder) {
  const Term pairs = Term(builder, builder.ints({2})).joined({node.input(0)});
  sdk::Attributes attributes{{"repeats", node.flag("repeats")}};
  if (node.has("seed")) {
    attributes.emplace_back("seed", node.integer("seed"));
  }
  const Term both = pairs.apply("random", attributes);
  const Term radius = (both.picked(0, 0).apply("neg").apply("log1p") * -2).apply("sqrt");
  return {radius * (both.picked(0, 1) * (2 * std::numbers::pi)).apply("cos")};
}

}  // namespace

Ops random_ops() {
  return {
      {.name = op_name(OpKind::kRandom),
       .attributes = "seed repeats",
       .flags = HXR_OP_RANDOM | HXR_OP_TUNED,
       .shape_inputs = input_mask(0),
       .infer = infer_random,
       .run = run_random},
      {.name = "random_normal", .attributes = "seed repeats", .lower = lower_normal},
  };
}

}  // namespace hexrun::base
