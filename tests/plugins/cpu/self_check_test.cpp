// The start-up self check: it passes every sound instruction set, and names any broken row.
#include "cpu/device/self_check.hpp"

#include "cpu/elementwise/kernels.hpp"
#include "cpu/gemm/kernels.hpp"
#include "cpu/winograd/kernels.hpp"
#include "plugins/cpu/fixtures.hpp"

namespace hexrun::cpu {
namespace {

std::string set_name(const ::testing::TestParamInfo<InstructionSet>& test) {
  std::string name(test.param.name);
  std::ranges::replace(name, '-', '_');
  return name;
}

/// The plain set is left out, since it would be compared with itself.
class EachSetButPlain : public EachSet {};

TEST_P(EachSetButPlain, AgreesWithPlainCode) {
  EXPECT_EQ(first_faulty_kernel(kernels(), plain_kernels()), std::nullopt);
}

INSTANTIATE_TEST_SUITE_P(Cpu, EachSetButPlain,
                         ::testing::ValuesIn(instruction_sets().begin(),
                                             instruction_sets().end() - 1),
                         set_name);

/// Breaks each row of a list in turn, and returns what the self check says of each.
template <class Table, class Row, class Damage>
std::vector<std::string> verdicts(const Table* Kernels::*table_member,
                                  std::span<const Row> Table::*rows_member, const Damage& damage) {
  const Table& sound = *(plain_kernels().*table_member);
  std::vector<std::string> names;
  for (size_t broken = 0; broken < (sound.*rows_member).size(); ++broken) {
    std::vector<Row> rows((sound.*rows_member).begin(), (sound.*rows_member).end());
    damage(rows[broken]);
    Table table = sound;
    table.*rows_member = rows;
    Kernels kernels = plain_kernels();
    kernels.*table_member = &table;
    names.push_back(first_faulty_kernel(kernels, plain_kernels()).value_or("none"));
  }
  return names;
}

TEST(SelfCheck, NamesEachBrokenActivation) {
  std::vector<std::string> wanted;
  for (const base::ActivationInfo& activation : base::kActivations) {
    wanted.emplace_back(activation.name);
  }
  const auto damage = [](UnaryKernel& kernel) {
    kernel = [](UnaryParameters, Extent, ConstRows, Rows) {};
  };
  EXPECT_EQ(verdicts(&Kernels::elementwise, &ElementwiseKernels::activations, damage), wanted);
}

TEST(SelfCheck, NamesEachBrokenGemmAndPacker) {
  const std::vector<std::string> wanted{"gemm f32", "gemm int16", "gemm int8"};
  const auto damage_run = [](GemmKernel& row) { row.run = [](const GemmArgs&, Prefetch&) {}; };
  const auto damage_pack = [](GemmKernel& row) { row.pack = [](const PackArgs&, void*) {}; };
  EXPECT_EQ(verdicts(&Kernels::gemm, &GemmTable::rows, damage_run), wanted);
  EXPECT_EQ(verdicts(&Kernels::gemm, &GemmTable::rows, damage_pack), wanted);
}

TEST(SelfCheck, NamesEachBrokenWinogradTransform) {
  std::vector<std::string> wanted;
  for (const WinogradKernel& row : plain_kernels().winograd->rows) {
    wanted.push_back(text("winograd ", row.name));
  }
  const auto damage = [](WinogradKernel& row) {
    row.transform_weights = [](int64_t, int64_t, RowsOf<const void>, RowsOf<void>) {};
  };
  EXPECT_EQ(verdicts(&Kernels::winograd, &WinogradTable::rows, damage), wanted);
}

TEST(SelfCheck, AFaultySetIsPassedOverWithANotice) {
  const SerialHost host;
  GemmKernel row = plain_kernels().gemm->f32();
  row.run = [](const GemmArgs& args, Prefetch& prefetch) {
    GemmArgs shorter = args;
    shorter.k -= args.m == plain_kernels().gemm->f32().mr - 1 ? 1 : 0;
    plain_kernels().gemm->f32().run(shorter, prefetch);
  };
  const GemmTable table{{&row, 1}};
  Kernels faulty = plain_kernels();
  faulty.gemm = &table;
  const auto present = [] { return true; };
  const std::array<InstructionSet, 3> sets{{{"faulty", &faulty, present, false},
                                            {"sound", &plain_kernels(), present, false},
                                            {"plain", &plain_kernels(), present, true}}};
  EXPECT_EQ(choose_instruction_set(sets).name, "sound");
  EXPECT_THAT(SerialHost::notices, ::testing::ElementsAre(::testing::HasSubstr(
                                       "the faulty kernel 'gemm f32' failed its self-check")));
}

INSTANTIATE_TEST_SUITE_P(Cpu, EachSet,
                         ::testing::ValuesIn(instruction_sets().begin(), instruction_sets().end()),
                         set_name);

}  // namespace
}  // namespace hexrun::cpu
