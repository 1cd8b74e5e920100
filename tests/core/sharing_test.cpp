#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "support/cards.hpp"

namespace hexrun::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class SharedCards : public ::testing::TestWithParam<const char*> {
 protected:
  static Session sharing(std::vector<std::string> options, uint64_t hang_timeout_ms = 0) {
    return Session(negation().load(runtime_with({GetParam()})),
                   {.devices = "card:0+card:1",
                    .device_options = std::move(options),
                    .cache_folder = "",
                    .isolation_timeout_ms = hang_timeout_ms});
  }

  /// Each must be answered once, and rightly.
  static void expect_answers(const Session& session, size_t count) {
    std::vector<Negation> runs;
    while (runs.size() < count) {
      runs.emplace_back(session, runs.size());
    }
    EXPECT_EQ(std::ranges::count_if(runs, &Negation::is_right), count);
  }

  static nlohmann::json share_of(const Session& session, size_t card) {
    return nlohmann::json::parse(session.explain())["shares"][card];
  }

  Gate gate_;
  Notices notices_;
};

TEST_P(SharedCards, BothWorkAndEachRequestRunsOnce) {
  const Session session = sharing({"card.launch_us=1000"});
  expect_answers(session, 100);
  const int first = share_of(session, 0)["runs"];
  const int second = share_of(session, 1)["runs"];
  EXPECT_EQ(first + second, 100);
  EXPECT_GT(std::min(first, second), 0);
}

TEST_P(SharedCards, SplitBatchesForManyCallersAtOnce) {
  const Session session = sharing({});
  const auto client = [&](unsigned seed) {
    for (int64_t size = 1; size < 40; ++size) {
      Floats x = random_floats(size, seed);
      const Floats y =
          values_of(session.run({{HXR_F32, Shape{size}, x.data()}}, {.profile = true}));
      std::ranges::transform(x, x.begin(), std::negate());
      EXPECT_EQ(y, x);
    }
  };
  const std::jthread other(client, 1);
  client(2);
}

TEST_P(SharedCards, OneThatFailsLeavesWithOneNotice) {
  const Session session = sharing({"card:0.fails=1"});
  expect_answers(session, 100);
  EXPECT_THAT(notices_.with("rotation"), ElementsAre(HasSubstr("overheated")));
  EXPECT_EQ(share_of(session, 0)["in_rotation"], false);
  EXPECT_EQ(share_of(session, 1)["runs"], 100);
}

TEST_P(SharedCards, ARequestThatFailsEverywhereBlamesNone) {
  const Session session = sharing({"card.fails=1"});
  EXPECT_THAT(Negation(session, 1).failure().what(), HasSubstr("overheated"));
  EXPECT_THAT(notices_.with("rotation"), ElementsAre());
}

TEST_P(SharedCards, OneThatHangsLeavesUntilItAnswers) {
  const Session session = sharing({gate_.option("card:0")}, 300);
  expect_answers(session, 50);
  EXPECT_THAT(notices_.with("rotation"), ElementsAre(HasSubstr("card:0 has not answered")));
  EXPECT_EQ(share_of(session, 0)["in_rotation"], false);
  gate_.open();
  while (share_of(session, 0)["in_rotation"] == false) {
    std::this_thread::yield();
  }
  EXPECT_EQ(share_of(session, 0)["runs"], 0);
  EXPECT_EQ(share_of(session, 1)["runs"], 50);
  expect_answers(session, 50);
}

TEST_P(SharedCards, ACancelledRequestDoesNotWaitForOneThatHangs) {
  const Session session = sharing({gate_.option("card"), "card.verbose=1"});
  std::atomic<bool> stops = false;
  Negation run(session, 1, {.cancelled = [&] { return stops.load(); }});
  notices_.with("runs", 1);
  stops = true;
  EXPECT_EQ(run.failure().status(), HXR_ERROR_CANCELLED);
  gate_.open();
}

INSTANTIATE_TEST_SUITE_P(Cards, SharedCards, ::testing::Values("cards", "cards-submitting"));

TEST(AutoDevice, ChoosesOnceWhileManyRunsWait) {
  Notices notices;
  const Session session(negation().load(runtime_with({"cards-submitting"})),
                        {.devices = "auto", .cache_folder = ""});
  std::vector<Negation> runs;
  while (runs.size() < 50) {
    runs.emplace_back(session, runs.size());
  }
  EXPECT_TRUE(std::ranges::all_of(runs, &Negation::is_right));
  EXPECT_EQ(notices.with("auto takes").size(), 1);
}

}  // namespace
}  // namespace hexrun::testing
