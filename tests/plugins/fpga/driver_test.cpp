// The driver and the RTL on commands that the compiler never writes, and on a bus that fails.
#include "fpga/driver/driver.hpp"

#include <gmock/gmock.h>

#include <cstring>
#include <numeric>

#include "fpga/driver/encoding.hpp"
#include "fpga/sim/simulator.hpp"
#include "support/test_model.hpp"

namespace hexrun::fpga {
namespace {

using ::testing::HasSubstr;
using Commands = std::vector<Command>;

constexpr int64_t kMemoryLines = 4096;
constexpr int64_t kPixels = 40;

// In lines.
constexpr int64_t kChannels = 0;
constexpr int64_t kInput = 16;
constexpr int64_t kOutput = 100;
constexpr int64_t kCommands = 512;

Command load(hxr::Target target, int64_t source, int64_t lines, hxr::Header header = {}) {
  header.opcode = hxr::kOpLoad;
  return encode<Command>(
      header,
      hxr::Load{.planes = 1, .rows = 1, .lines = lines, .target = target, .source = source});
}

/// The maximum of each pixel alone.
hxr::Conv copy_to(int64_t destination) {
  return {.mode = hxr::kModeMax,
          .height = 1,
          .width = kPixels,
          .rows = 1,
          .columns = kPixels,
          .taps_y = 1,
          .taps_x = 1,
          .blocks = 1,
          .stride_x = 1,
          .least = INT8_MIN,
          .greatest = INT8_MAX,
          .pixel_stride = 1,
          .destination = destination};
}

Commands job_of(const hxr::Conv& conv) {
  return {load(hxr::kTargetWeights, kChannels, kWordLines),
          load(hxr::kTargetActivations, kInput, kPixels),
          encode<Command>(hxr::Header{.wait_loads = 2, .opcode = hxr::kOpConv}, conv),
          encode<Command>(hxr::Header{.opcode = hxr::kOpEnd})};
}

/// Forgets the syncs of one direction.
class ForgetfulSimulator : public Simulator {
 public:
  using Simulator::Simulator;

  void sync_to_device(size_t offset, size_t bytes) override {
    Simulator::sync_to_device(offset, forgets_to_device ? 0 : bytes);
  }

  void sync_to_cpu(size_t offset, size_t bytes) override {
    Simulator::sync_to_cpu(offset, forgets_to_cpu ? 0 : bytes);
  }

  bool forgets_to_device = false;
  bool forgets_to_cpu = false;
};

class FpgaDriver : public ::testing::Test {
 protected:
  template <class Items>
  void write(int64_t line, const Items& items) {
    const auto bytes = std::as_bytes(std::span(items));
    driver.write(line * kLineBytes, bytes.size(),
                 [&](int8_t* target) { std::memcpy(target, bytes.data(), bytes.size()); });
  }

  Counters run(const Commands& commands, const std::function<void(uint32_t)>& watch = {}) {
    const auto reserved = driver.reserve();
    write(kCommands, commands);
    return driver.run(kCommands * kLineBytes, [&](uint32_t convs) {
      if (watch) {
        watch(convs);
      }
    });
  }

  /// Whether the engine copies new bytes.
  bool copies(int64_t destination = kOutput) {
    std::vector<int8_t> input(kPixels * kLineBytes);
    std::iota(input.begin(), input.end(), ++attempts);
    const hxr::Channel identity{.multiplier = 1 << hxr::kFractionBits};
    write(kChannels, std::vector(hxr::kLanes, encode<Line>(identity)));
    write(kInput, input);
    run(job_of(copy_to(destination)));
    return std::equal(input.begin(), input.end(),
                      driver.read(destination * kLineBytes, input.size()));
  }

  /// The message of a job's failure, after which the engine must work.
  std::string failure_of(const Commands& commands) {
    const Error error = testing::error_from([&] { run(commands); });
    EXPECT_EQ(error.status(), HXR_ERROR_DEVICE);
    simulator->faults() = {};
    EXPECT_TRUE(copies());
    return error.what();
  }

  ForgetfulSimulator* simulator = new ForgetfulSimulator(kMemoryLines * kLineBytes, {6, 7});
  Driver driver{std::unique_ptr<Transport>(simulator)};
  int8_t attempts = 0;
};

TEST_F(FpgaDriver, ReachesTheLastLineOfItsMemory) { EXPECT_TRUE(copies(kMemoryLines - kPixels)); }

TEST_F(FpgaDriver, CountsAStepForEachTap) {
  hxr::Conv conv = copy_to(kOutput);
  conv.taps_x = 5;
  EXPECT_EQ(run(job_of(conv)).active_cycles, 5 * kPixels);
}

TEST_F(FpgaDriver, AMissingSyncGivesStaleBytes) {
  ASSERT_TRUE(copies());
  simulator->forgets_to_cpu = true;
  EXPECT_FALSE(copies());
  simulator->forgets_to_cpu = false;
  simulator->forgets_to_device = true;
  EXPECT_FALSE(copies());
}

TEST_F(FpgaDriver, RefusesBadCommands) {
  const auto in_place_of_conv = [&](const Command& command) {
    Commands commands = job_of(copy_to(kOutput));
    commands[2] = command;
    return failure_of(commands);
  };
  EXPECT_THAT(in_place_of_conv({}),
              HasSubstr("unknown opcode (the engine had accepted 2 commands"));
  EXPECT_THAT(in_place_of_conv({5}), HasSubstr("unknown opcode"));
  EXPECT_THAT(in_place_of_conv(load(hxr::kTargetWeights, 0, 0)), HasSubstr("not allowed"));
  EXPECT_THAT(in_place_of_conv(load(hxr::kTargetDispatcher, 0, 1)), HasSubstr("not allowed"));
  EXPECT_THAT(in_place_of_conv(load(hxr::kTargetWeights, 0, 1, {.wait_loads = 3})),
              HasSubstr("waits for a later one"));
  EXPECT_THAT(in_place_of_conv(load(hxr::kTargetWeights, 0, 1, {.wait_convs = 1})),
              HasSubstr("waits for a later one"));
  for (Command command : job_of(copy_to(kOutput))) {
    command.back() = 1;
    EXPECT_THAT(in_place_of_conv(command), HasSubstr("not allowed"));
  }
  for (const auto count : {&hxr::Conv::rows, &hxr::Conv::columns, &hxr::Conv::taps_y,
                           &hxr::Conv::taps_x, &hxr::Conv::blocks}) {
    hxr::Conv conv = copy_to(kOutput);
    conv.*count = 0;
    EXPECT_THAT(failure_of(job_of(conv)), HasSubstr("not allowed"));
  }
}

// The simulated memory would report a burst outside it as an internal error.
TEST_F(FpgaDriver, NoTransferLeavesItsMemory) {
  for (const int64_t line : {kMemoryLines - kPixels + 1, (int64_t{1} << 28) - 1}) {
    EXPECT_THAT(failure_of(job_of(copy_to(line))), HasSubstr("a write would have left"));
    Commands commands = job_of(copy_to(kOutput));
    commands[1] = load(hxr::kTargetActivations, line, kPixels);
    EXPECT_THAT(failure_of(commands), HasSubstr("a read would have left"));
  }
  const Commands endless((kMemoryLines - kCommands) / 4, load(hxr::kTargetWeights, 0, 1));
  EXPECT_THAT(failure_of(endless), HasSubstr("a read would have left"));
}

TEST_F(FpgaDriver, ReportsBusErrors) {
  for (const auto& [line, cause] :
       {std::pair(kInput + 9, "refused a read"), std::pair(kCommands + 12, "refused a read"),
        std::pair(kOutput + kPixels - 1, "refused a write")}) {
    simulator->faults().bad_offset = line * kLineBytes;
    EXPECT_THAT(failure_of(job_of(copy_to(kOutput))), HasSubstr(cause));
  }
}

Commands job_of_hours() {
  hxr::Conv conv = copy_to(kOutput);
  conv.taps_y = conv.taps_x = 10'000;
  return job_of(conv);
}

TEST_F(FpgaDriver, ResetsAnEngineThatMakesNoProgress) {
  EXPECT_THAT(failure_of(job_of_hours()), HasSubstr("made no progress, and was reset"));
}

TEST_F(FpgaDriver, WorksAgainOnceAHungBusAnswers) {
  simulator->faults().is_frozen = true;
  EXPECT_THAT(failure_of(job_of(copy_to(kOutput))), HasSubstr("the bus does not answer"));
}

TEST_F(FpgaDriver, StopsAJobWithItsBurstsInFlight) {
  hxr::Conv conv = copy_to(kOutput);
  conv.raw = 1;
  conv.rows = 10'000;
  Commands commands = job_of(conv);
  commands.insert(commands.end() - 1, 500, load(hxr::kTargetResiduals, 0, kMemoryLines));
  for (int slices = 1; slices < 20; ++slices) {
    int left = slices;
    const auto watch = [&](uint32_t) {
      if (--left == 0) {
        fail(HXR_ERROR_CANCELLED, "stop");
      }
    };
    EXPECT_EQ(testing::error_from([&] { run(commands, watch); }).status(), HXR_ERROR_CANCELLED);
    EXPECT_TRUE(copies());
  }
}

TEST_F(FpgaDriver, GivesFreedWeightsMemoryToOthers) {
  const std::vector<int8_t> third(kMemoryLines * kLineBytes / 3);
  auto first = driver.store(third);
  const auto second = driver.store(third);
  EXPECT_LE(*second + third.size(), *first);
  EXPECT_EQ(testing::error_from([&] { driver.store(third); }).status(), HXR_ERROR_UNSUPPORTED);
  EXPECT_EQ(testing::error_from([&] { driver.require_workspace(*second + 1); }).status(),
            HXR_ERROR_MEMORY);
  const size_t offset = *std::exchange(first, nullptr);
  EXPECT_EQ(*driver.store(third), offset);
}

TEST(FpgaSession, ACancelledRunStopsWithinItsLayerAndTheNextWorks) {
  const Model model = testing::TestModel()
                          .input("x", Shape{-1, 256})
                          .floats("w", {256, 256}, testing::Floats(256 * 256, 1))
                          .node("MatMul", {"x", "w"}, "y")
                          .output("y")
                          .load();
  const Session session(model, {.devices = "fpga:sim"});
  const testing::Floats ones(2000 * 256, 1);
  int polls = 0;
  const RunOptions stopping{.cancelled = [&] { return ++polls > 10; }};
  const Shape many{2000, 256};
  const Shape one{1, 256};
  const Error error = testing::error_from([&] {
    session.run({{HXR_F32, many, ones.data()}}, stopping);
  });
  EXPECT_EQ(error.status(), HXR_ERROR_CANCELLED);
  EXPECT_THAT(testing::values_of(session.run({{HXR_F32, one, ones.data()}})),
              ::testing::Each(::testing::FloatEq(256)));
}

}  // namespace
}  // namespace hexrun::fpga
