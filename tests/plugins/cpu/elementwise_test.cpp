// The elementwise micro-kernels, and so the polynomial approximations, against the C library.
#include <cmath>
#include <map>
#include <numbers>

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

/// The function's second operand is `b`, if it has one.
std::vector<float> apply_typed(const Kernels& kernels, base::OpKind op, const std::vector<float>& a,
                               const std::vector<float>& b) {
  std::vector<float> results(a.size());
  const std::array<RowsOf<const void>, 2> inputs{{{a.data()}, {b.data()}}};
  kernels.elementwise->find_typed(op, HXR_F32, HXR_F32)({1, std::ssize(a)}, inputs.data(),
                                                        {results.data()});
  return results;
}

/// Numbers of every size and sign, and the special ones.
std::vector<float> numbers_of_all_sizes() {
  std::vector<float> numbers{0, 1, 2, 3, 10, 0.5F, 1e-42F, 3e38F, kInfinity, NAN};
  for (int i = -100; i <= 100; ++i) {
    numbers.push_back(std::exp2(static_cast<float>(i) * 0.37F));
    numbers.push_back(static_cast<float>(std::numbers::pi / 2 * (i + 101) * (i + 101)));
  }
  for (size_t i = 0, count = numbers.size(); i < count; ++i) {
    numbers.push_back(-numbers[i]);
  }
  return numbers;
}

TEST_P(EachSet, TranscendentalsAgreeWithTheCLibraryEverywhere) {
  const std::map<base::OpKind, double (*)(double, double)> exact{
      {base::OpKind::kSin, [](double x, double) { return std::sin(x); }},
      {base::OpKind::kCos, [](double x, double) { return std::cos(x); }},
      {base::OpKind::kAtan2, [](double y, double x) { return std::atan2(y, x); }},
      {base::OpKind::kPow, [](double x, double y) { return std::pow(x, y); }},
  };
  const std::vector<float> a = numbers_of_all_sizes();
  for (const auto& [op, function] : exact) {
    for (size_t j = 0; j < a.size(); j += j < 10 ? 1 : 7) {
      const std::vector<float> got =
          apply_typed(kernels(), op, a, std::vector<float>(a.size(), a[j]));
      for (size_t i = 0; i < a.size(); ++i) {
        const auto wanted = static_cast<float>(function(a[i], a[j]));
        const bool is_near = std::abs(got[i] - wanted) <= 3e-7F * std::abs(wanted) + 2e-45F;
        const bool has_its_sign = std::signbit(got[i]) == std::signbit(wanted);
        ASSERT_TRUE(std::isnan(wanted) ? std::isnan(got[i])
                                       : (got[i] == wanted || is_near) && has_its_sign)
            << base::op_name(op) << "(" << a[i] << ", " << a[j] << ") is " << got[i] << ", not "
            << wanted;
      }
    }
  }
}

TEST_P(EachSet, WholePowersAreExact) {
  EXPECT_THAT(apply_typed(kernels(), base::OpKind::kPow, {10, 3, -5, 49, 2}, {2, 15, 3, 0.5F, -3}),
              ::testing::ElementsAre(100, 14348907, -125, 7, 0.125F));
}

TEST_P(EachSet, RoundingAgreesWithTheCLibraryToTheBit) {
  const std::map<std::string_view, float (*)(float)> exact{
      {"floor", [](float x) { return std::floor(x); }},
      {"ceil", [](float x) { return std::ceil(x); }},
      {"round", [](float x) { return std::nearbyint(x); }},
  };
  std::vector<float> inputs = numbers_of_all_sizes();
  inputs.insert(inputs.end(), {1.5F, 2.5F, -2.5F, 0x1.fffffep-2F, 8388607.5F, -8388609});
  for (const auto& [name, function] : exact) {
    const std::vector<float> got = apply_unary(kernels(), name, inputs);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const float wanted = function(inputs[i]);
      ASSERT_TRUE(std::isnan(wanted)
                      ? std::isnan(got[i])
                      : got[i] == wanted && std::signbit(got[i]) == std::signbit(wanted))
          << name << "(" << inputs[i] << ") is " << got[i];
    }
  }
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
