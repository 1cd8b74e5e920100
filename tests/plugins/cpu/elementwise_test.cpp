// The elementwise micro-kernels, and so the polynomial approximations, against the C library.
#include <cmath>
#include <map>

#include "cpu/elementwise/kernels.hpp"
#include "plugins/cpu/fixtures.hpp"

namespace hexrun::cpu {
namespace {

/// `name` is the `base` operator's. Its parameters are 0.
std::vector<float> apply_unary(const Kernels& kernels, std::string_view name,
                               std::vector<float> values) {
  const ElementwiseKernels& table = *kernels.elementwise;
  const auto activation = base::activation_kind(name);
  const UnaryKernel kernel = activation ? table.activation(*activation)
                                        : find_kernel(table.unary, base::op_kind("base", name));
  kernel({}, {1, std::ssize(values)}, {values.data()}, {values.data()});
  return values;
}

TEST_P(EachSet, FunctionsAreWithinAFewUnitsInTheLastPlace) {
  std::vector<float> inputs;
  for (int i = -8500; i <= 8800; ++i) {
    inputs.push_back(static_cast<float>(i) * 0.01F);
    inputs.push_back(static_cast<float>(i) * 1e-6F);
  }
  const std::map<std::string_view, double (*)(double)> exact{
      {"exp", [](double x) { return std::exp(x); }},
      {"tanh", [](double x) { return std::tanh(x); }},
      {"expm1", [](double x) { return std::expm1(x); }},
      {"erf", [](double x) { return std::erf(x); }},
      {"sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }},
      {"silu", [](double x) { return x / (1 + std::exp(-x)); }},
  };
  for (const auto& [name, function] : exact) {
    const std::vector<float> got = apply_unary(kernels(), name, inputs);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const double wanted = function(inputs[i]);
      ASSERT_NEAR(got[i], wanted, 1e-6 * std::abs(wanted)) << name << " at " << inputs[i];
    }
  }
}

TEST_P(EachSet, LogarithmsAreWithinAFewUnitsInTheLastPlace) {
  std::vector<float> inputs;
  for (int i = -14000; i < 12700; ++i) {
    inputs.push_back(std::exp2(static_cast<float>(i) / 100));
  }
  const std::vector<float> logs = apply_unary(kernels(), "log", inputs);
  const std::vector<float> shifted = apply_unary(kernels(), "log1p", inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const double x = inputs[i];
    ASSERT_NEAR(logs[i], std::log(x), 1e-6 * std::abs(std::log(x))) << x;
    ASSERT_NEAR(shifted[i], std::log1p(x), 1e-6 * std::log1p(x)) << x;
  }
}

TEST_P(EachSet, FunctionsAreRightAtTheEnds) {
  using ::testing::ElementsAre;
  using ::testing::IsNan;
  const std::vector<float> ends{-kInfinity, -1e30F, 1e30F, kInfinity, NAN};
  EXPECT_THAT(apply_unary(kernels(), "exp", ends),
              ElementsAre(0, 0, kInfinity, kInfinity, IsNan()));
  EXPECT_THAT(apply_unary(kernels(), "sigmoid", ends), ElementsAre(0, 0, 1, 1, IsNan()));
  EXPECT_THAT(apply_unary(kernels(), "tanh", ends), ElementsAre(-1, -1, 1, 1, IsNan()));
  EXPECT_THAT(apply_unary(kernels(), "clamp", ends), ElementsAre(0, 0, 0, 0, IsNan()));
  EXPECT_THAT(apply_unary(kernels(), "erf", ends), ElementsAre(-1, -1, 1, 1, IsNan()));
  EXPECT_THAT(apply_unary(kernels(), "gelu", ends),
              ElementsAre(IsNan(), 0, 1e30F, kInfinity, IsNan()));
  EXPECT_THAT(apply_unary(kernels(), "gelu_tanh", ends),
              ElementsAre(IsNan(), 0, 1e30F, kInfinity, IsNan()));
  EXPECT_THAT(apply_unary(kernels(), "log", {-1, 0, kInfinity, NAN}),
              ElementsAre(IsNan(), -kInfinity, kInfinity, IsNan()));
  EXPECT_THAT(apply_unary(kernels(), "log1p", {-2, -1, kInfinity}),
              ElementsAre(IsNan(), -kInfinity, kInfinity));
  EXPECT_FLOAT_EQ(apply_unary(kernels(), "exp", {-100})[0], std::exp(-100.0F));
}

TEST_P(EachSet, BinaryKernelsTakeAnyLengthAndBroadcast) {
  using Function = float (*)(float, float);
  const std::map<base::OpKind, Function> exact{
      {base::OpKind::kAdd, [](float a, float b) { return a + b; }},
      {base::OpKind::kSub, [](float a, float b) { return a - b; }},
      {base::OpKind::kMul, [](float a, float b) { return a * b; }},
      {base::OpKind::kDiv, [](float a, float b) { return a / b; }},
      {base::OpKind::kMax, [](float a, float b) { return a > b ? a : b; }},
      {base::OpKind::kMin, [](float a, float b) { return a < b ? a : b; }},
      {base::OpKind::kPrelu, [](float a, float b) { return a < 0 ? a * b : a; }},
  };
  for (const auto& row : kernels().elementwise->binary) {
    ASSERT_TRUE(exact.contains(row.op)) << base::op_name(row.op) << " needs a formula here";
    for (int64_t length = 1; length <= 3 * kernels().lanes + 1; ++length) {
      TypedArray a = TypedArray::seeded(HXR_F32, length, 1);
      TypedArray b = TypedArray::seeded(HXR_F32, length, 2);
      const bool is_broadcast = length % 2 == 0;
      std::vector<float> wanted(length + 1);
      for (int64_t i = 0; i < length; ++i) {
        wanted[i] = exact.at(row.op)(a.floats()[i], b.floats()[is_broadcast ? 0 : i]);
      }
      std::vector<float> got(wanted.size());
      row.run({1, length}, {{a.floats()}}, {{b.floats()}, is_broadcast}, {got.data()});
      ASSERT_EQ(got, wanted) << base::op_name(row.op);
    }
  }
}

}  // namespace
}  // namespace hexrun::cpu
