#include "hexrun/sdk/arena.hpp"

#include <gtest/gtest.h>

#include <random>

namespace hexrun::sdk {
namespace {

TEST(Arena, AChainNeedsOnlyTwoBuffers) {
  ArenaPlanner arena;
  for (size_t step = 0; step < 10; ++step) {
    const size_t buffer = arena.add(1000);
    arena.use(buffer, step);
    arena.use(buffer, step + 1);
  }
  arena.add(1'000'000);  // Never used.
  EXPECT_EQ(arena.plan(), 2 * 1024);
}

TEST(Arena, SizesAreRoundedUpToACacheLine) {
  for (const auto& [bytes, taken] : {std::pair(0, 0), {1, 64}, {63, 64}, {64, 64}, {65, 128}}) {
    ArenaPlanner arena;
    arena.use(arena.add(bytes), 0);
    EXPECT_EQ(arena.plan(), taken) << bytes;
  }
  EXPECT_EQ(ArenaPlanner().plan(), 0);
}

TEST(Arena, MemoryIsReusedOnlyAfterTheLastStepThatUsesIt) {
  for (const auto& [start, total] : {std::pair(4, 128), {5, 128}, {6, 64}}) {
    ArenaPlanner arena;
    const size_t early = arena.add(64);
    arena.use(early, 0);
    arena.use(early, 5);
    arena.use(arena.add(64), start);
    EXPECT_EQ(arena.plan(), total) << start;
  }
}

TEST(Arena, ABufferTakesAGapOnlyIfItFits) {
  // At step 1 the first buffer is dead, and two others have taken all but 128 of its 1024 bytes.
  for (const auto& [bytes, offset] : {std::pair(64, 896), {128, 896}, {129, 1536}}) {
    ArenaPlanner arena;
    arena.use(arena.add(1024), 0);
    const size_t lasting = arena.add(512);
    arena.use(lasting, 0);
    arena.use(lasting, 1);
    arena.use(arena.add(448), 1);
    arena.use(arena.add(448), 1);
    const size_t small = arena.add(bytes);
    arena.use(small, 1);
    arena.plan();
    EXPECT_EQ(arena.offset(small), offset) << bytes;
  }
}

TEST(Arena, StepsMayBeFarApart) {
  ArenaPlanner arena;
  const size_t lasting = arena.add(64);
  const size_t early = arena.add(64);
  const size_t late = arena.add(64);
  arena.use(lasting, 0);
  arena.use(lasting, SIZE_MAX - 1);
  arena.use(early, 1);
  arena.use(late, SIZE_MAX - 1);
  EXPECT_EQ(arena.plan(), 2 * 64);
  EXPECT_EQ(arena.offset(early), 64);
  EXPECT_EQ(arena.offset(late), 64);
}

TEST(Arena, BuffersThatLiveTogetherNeverOverlap) {
  struct Life {
    size_t bytes;
    size_t first;
    size_t last;
  };
  std::mt19937 random(1);
  ArenaPlanner arena;
  std::vector<Life> lives;
  for (int i = 0; i < 300; ++i) {
    const size_t first = random() % 100;
    const Life life = lives.emplace_back(Life{1 + random() % 5000, first, first + random() % 20});
    const size_t buffer = arena.add(life.bytes);
    arena.use(buffer, life.last);
    arena.use(buffer, life.first);
  }
  const size_t total = arena.plan();
  for (size_t a = 0; a < lives.size(); ++a) {
    ASSERT_EQ(arena.offset(a) % 64, 0);
    ASSERT_LE(arena.offset(a) + lives[a].bytes, total);
    for (size_t b = 0; b < a; ++b) {
      const bool together = lives[a].first <= lives[b].last && lives[b].first <= lives[a].last;
      const bool apart = arena.offset(a) + lives[a].bytes <= arena.offset(b) ||
                         arena.offset(b) + lives[b].bytes <= arena.offset(a);
      ASSERT_TRUE(!together || apart) << a << " and " << b;
    }
  }
}

}  // namespace
}  // namespace hexrun::sdk
