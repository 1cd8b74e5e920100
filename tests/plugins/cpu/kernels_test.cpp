#include <gmock/gmock.h>

#include <cmath>

#include "cpu/instruction_set.hpp"
#include "cpu/self_check.hpp"

namespace hexrun::cpu {
namespace {

const Kernels& plain() { return *instruction_sets().back().kernels; }

class EachSet : public ::testing::TestWithParam<InstructionSet> {
 protected:
  void SetUp() override {
    if (!GetParam().is_present()) {
      GTEST_SKIP() << "this CPU does not have " << GetParam().name;
    }
  }

  static std::vector<float> apply(Unary::Kind kind, std::vector<float> values) {
    GetParam().kernels->unary({kind}, {1, std::ssize(values)}, {values.data()}, {values.data()});
    return values;
  }
};

TEST_P(EachSet, AgreesWithPlainCode) {
  EXPECT_EQ(first_faulty_kernel(*GetParam().kernels, plain()), std::nullopt);
}

TEST_P(EachSet, FunctionsAreWithinAFewUnitsInTheLastPlace) {
  std::vector<float> inputs;
  for (int i = -8500; i <= 8800; ++i) {
    inputs.push_back(static_cast<float>(i) * 0.01F);
    inputs.push_back(static_cast<float>(i) * 1e-6F);
  }
  const std::map<Unary::Kind, double (*)(double)> exact{
      {Unary::kExp, [](double x) { return std::exp(x); }},
      {Unary::kTanh, [](double x) { return std::tanh(x); }},
      {Unary::kExpm1, [](double x) { return std::expm1(x); }},
      {Unary::kErf, [](double x) { return std::erf(x); }},
      {Unary::kSigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }},
      {Unary::kSilu, [](double x) { return x / (1 + std::exp(-x)); }},
  };
  for (const auto& [kind, function] : exact) {
    const std::vector<float> got = apply(kind, inputs);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const double wanted = function(inputs[i]);
      ASSERT_NEAR(got[i], wanted, 1e-6 * std::abs(wanted)) << int{kind} << " at " << inputs[i];
    }
  }
}

TEST_P(EachSet, LogarithmsAreWithinAFewUnitsInTheLastPlace) {
  std::vector<float> inputs;
  for (int i = -14000; i < 12700; ++i) {
    inputs.push_back(std::exp2(static_cast<float>(i) / 100));
  }
  const std::vector<float> logs = apply(Unary::kLog, inputs);
  const std::vector<float> shifted = apply(Unary::kLog1p, inputs);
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
  EXPECT_THAT(apply(Unary::kExp, ends), ElementsAre(0, 0, kInfinity, kInfinity, IsNan()));
  EXPECT_THAT(apply(Unary::kSigmoid, ends), ElementsAre(0, 0, 1, 1, IsNan()));
  EXPECT_THAT(apply(Unary::kTanh, ends), ElementsAre(-1, -1, 1, 1, IsNan()));
  EXPECT_THAT(apply(Unary::kClamp, ends), ElementsAre(0, 0, 0, 0, IsNan()));
  EXPECT_THAT(apply(Unary::kErf, ends), ElementsAre(-1, -1, 1, 1, IsNan()));
  EXPECT_THAT(apply(Unary::kGelu, ends), ElementsAre(IsNan(), 0, 1e30F, kInfinity, IsNan()));
  EXPECT_THAT(apply(Unary::kGeluTanh, ends), ElementsAre(IsNan(), 0, 1e30F, kInfinity, IsNan()));
  EXPECT_THAT(apply(Unary::kLog, {-1, 0, kInfinity, NAN}),
              ElementsAre(IsNan(), -kInfinity, kInfinity, IsNan()));
  EXPECT_THAT(apply(Unary::kLog1p, {-2, -1, kInfinity}),
              ElementsAre(IsNan(), -kInfinity, kInfinity));
  EXPECT_FLOAT_EQ(apply(Unary::kExp, {-100})[0], std::exp(-100.0F));
}

INSTANTIATE_TEST_SUITE_P(Cpu, EachSet,
                         ::testing::ValuesIn(instruction_sets().begin(), instruction_sets().end()),
                         [](const auto& test) {
                           std::string name(test.param.name);
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

TEST(SelfCheck, AFaultySetIsPassedOverWithANotice) {
  static std::string said;
  static const hxr_host host{.notice = [](const char* message) { said = message; }};
  sdk::host = &host;
  Kernels faulty = plain();
  faulty.gemm = [](const GemmBlock& block, Lookahead& ahead) {
    GemmBlock shorter = block;
    shorter.depth -= block.extent.rows == 5 ? 1 : 0;
    plain().gemm(shorter, ahead);
  };
  const auto present = [] { return true; };
  const std::array<InstructionSet, 3> sets{{{"faulty", &faulty, present, false},
                                            {"sound", &plain(), present, false},
                                            {"plain", &plain(), present, true}}};
  EXPECT_EQ(choose(sets).name, "sound");
  EXPECT_THAT(said, ::testing::HasSubstr("the faulty kernel 'gemm' failed its self-check"));
}

}  // namespace
}  // namespace hexrun::cpu
