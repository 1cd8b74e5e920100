#include <gmock/gmock.h>

#include <thread>

#include "support/cards.hpp"

namespace hexrun::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// That of the modelled cards.
constexpr size_t kDepth = 4;

ptrdiff_t count_threads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

/// The parameter is the plugin, whose cards block or complete asynchronously.
class AsyncRuns : public ::testing::TestWithParam<const char*> {
 protected:
  static Session on_card(std::vector<std::string> options, const TestModel& model = negation()) {
    return Session(model.load(runtime_with({GetParam()})), {.devices = "card:0",
                                                            .threads = 1,
                                                            .device_options = std::move(options),
                                                            .cache_folder = ""});
  }

  Gate gate_;
  Notices notices_;
};

TEST_P(AsyncRuns, FillACardsQueueWhateverTheThreads) {
  const Session session = on_card({gate_.option("card"), "card.verbose=1"});
  const ptrdiff_t threads_before = count_threads();
  std::vector<Negation> runs;
  while (runs.size() < 300) {
    runs.emplace_back(session, runs.size());
  }
  EXPECT_EQ(notices_.with("runs", kDepth).size(), kDepth);
  EXPECT_LE(count_threads(), threads_before + 8);
  gate_.open();
  EXPECT_EQ(std::ranges::count_if(runs, &Negation::is_right), runs.size());
}

TEST_P(AsyncRuns, ACancelledOneNeverReachesTheCard) {
  const Session session = on_card({gate_.option("card"), "card.verbose=1"});
  std::vector<Negation> others;
  while (others.size() < kDepth) {
    others.emplace_back(session, 0);
  }
  notices_.with("runs", kDepth);
  std::atomic<bool> stops = false;
  Negation cancelled(session, 7, {.cancelled = [&] { return stops.load(); }});
  stops = true;
  gate_.open();
  EXPECT_EQ(cancelled.failure().status(), HXR_ERROR_CANCELLED);
  EXPECT_TRUE(std::ranges::all_of(others, &Negation::is_right));
  EXPECT_THAT(notices_.with("from 7"), ElementsAre());
}

TEST_P(AsyncRuns, GiveTheDevicesFailureWithItsFields) {
  const Error error = Negation(on_card({"card.fails=1"}), 1).failure();
  EXPECT_EQ(error.status(), HXR_ERROR_DEVICE);
  EXPECT_EQ(error.fields().device, "card:0");
  EXPECT_EQ(error.fields().reason, "the card has overheated");
}

TEST_P(AsyncRuns, OutliveTheirSession) {
  Negation run(on_card({gate_.option("card")}), 3);
  gate_.open();
  EXPECT_TRUE(run.is_right());
}

TEST_P(AsyncRuns, CrossBetweenACardAndTheCpuAtAFork) {
  const TestModel fork = TestModel()
                             .input("x", Shape{-1})
                             .node("Abs", {"x"}, "stem")
                             .node("Neg", {"stem"}, "left")
                             .node("Add", {"stem", "stem"}, "right")
                             .node("Add", {"left", "right"}, "sum")
                             .node("Neg", {"sum"}, "y")
                             .output("y");
  const Session session(fork.load(runtime_with({GetParam()})),
                        {.devices = "card:0",
                         .device_options = {"card.lacks=abs+add"},
                         .cache_folder = "",
                         .operator_pins = {{"Neg", "card:0"}}});
  std::vector<Negation> runs;
  while (runs.size() < 200) {
    runs.emplace_back(session, runs.size());
  }
  EXPECT_EQ(std::ranges::count_if(runs, &Negation::is_right), runs.size());
}

INSTANTIATE_TEST_SUITE_P(Cards, AsyncRuns, ::testing::Values("cards", "cards-submitting"));

TEST(AsyncRun, ABadInputIsRefusedAtOnceAndNotCalledBack) {
  const Session session(negation().load());
  const Floats x{1, 2};
  const std::future<Result> future = session.run_async({{HXR_F32, Shape{1, 2}, x.data()}});
  EXPECT_EQ(future.wait_for(std::chrono::seconds(0)), std::future_status::ready);
  EXPECT_THAT(error_from([&] { session.run_async({}).get(); }).what(), HasSubstr("has 1 inputs"));
  EXPECT_EQ(hxr_session_run_async(nullptr, nullptr, 0, nullptr, nullptr, nullptr), HXR_ERROR_USAGE);
}

TEST(AsyncRun, ACallbackMayStartTheNextRun) {
  const Session session(negation().load(), {.threads = 1});
  float x = 1;
  int left = 101;
  std::promise<void> ended;
  const RunCallback again = [&](std::future<Result> result) {
    x = values_of(result.get())[0];
    --left > 0 ? session.run_async({{HXR_F32, Shape{1}, &x}}, {}, again) : ended.set_value();
  };
  session.run_async({{HXR_F32, Shape{1}, &x}}, {}, again);
  ended.get_future().get();
  EXPECT_EQ(x, -1);
}

// A run is first polled for cancellation when its turn has come.
TEST(AsyncRun, RunsGoByPriorityAndThenByAge) {
  const Session session(negation().load(), {.threads = 1});
  std::promise<void> all_queued;
  const std::shared_future<void> may_begin = all_queued.get_future();
  std::vector<int> order;
  std::vector<Negation> runs;
  for (const int priority : {-9, -1, 0, 0, 5}) {
    const Cancelled note = [&, number = static_cast<int>(runs.size())] {
      may_begin.wait();
      if (order.empty() || order.back() != number) {
        order.push_back(number);
      }
      return false;
    };
    runs.emplace_back(session, 1, RunOptions{.cancelled = note, .priority = priority});
  }
  all_queued.set_value();
  EXPECT_TRUE(std::ranges::all_of(runs, &Negation::is_right));
  EXPECT_THAT(order, ElementsAre(0, 4, 2, 3, 1));
}

// The poll for cancellation is made within a partition's turn, so it shows how many overlap.
TEST(ThreadPool, HoldsForAllItsSessionsTogether) {
  const SessionOptions options{.thread_pool = ThreadPool(1)};
  const std::array sessions{Session(negation().load(), options),
                            Session(negation().load(), options)};
  std::atomic<int> inside = 0;
  std::atomic<bool> have_overlapped = false;
  const Cancelled watch = [&] {
    have_overlapped = ++inside > 1 || have_overlapped;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    --inside;
    return false;
  };
  std::vector<Negation> runs;
  while (runs.size() < 40) {
    runs.emplace_back(sessions[runs.size() % 2], 1, RunOptions{.cancelled = watch});
  }
  EXPECT_TRUE(std::ranges::all_of(runs, &Negation::is_right));
  EXPECT_FALSE(have_overlapped);
}

}  // namespace
}  // namespace hexrun::testing
