// Many threads send one session requests of changing shapes, some of them bad.
#include <gtest/gtest.h>
#include <malloc.h>
#include <unistd.h>

#include <barrier>
#include <cmath>
#include <fstream>
#include <random>

#include "support/test_model.hpp"

namespace hexrun::testing {
namespace {

constexpr int64_t kChannels = 8;
constexpr int kThreads = 8;
constexpr int kRounds = 10;

/// Convolves each channel with 3x3 ones, adds up the channels, takes some rows, and says where
/// those are not 0. It has two devices, shape arithmetic, checked indices and a size from data.
Model network() {
  return TestModel()
      .input("x", Shape{-1, kChannels, -1, -1})
      .input("rows", Shape{-1}, HXR_I64)
      .floats("ones", {1, kChannels, 3, 3}, Floats(kChannels * 9, 1))
      .ints("first", {0})
      .ints("rest", {-1})
      .node("Conv", {"x", "ones"}, "sums")
      .node("Gather", {"sums", "rows"}, "picked", {{"axis", {2}}})
      .node("Shape", {"picked"}, "shape")
      .node("Gather", {"shape", "first"}, "batch")
      .node("Concat", {"batch", "rest"}, "target", {{"axis", {0}}})
      .node("Reshape", {"picked", "target"}, "flat")
      .node("Round", {"flat"}, "y")
      .node("NonZero", {"y"}, "places")
      .output("y")
      .output("places")
      .load();
}

struct Question {
  explicit Question(std::mt19937& random) {
    const auto from = [&](int64_t least, int64_t most) {
      return std::uniform_int_distribution(least, most)(random);
    };
    shape = {from(1, 3), kChannels, from(3, 24), from(3, 24)};
    pixels.resize(count_elements(shape));
    std::ranges::generate(pixels, [&] { return static_cast<float>(random() % 5) - 2; });
    rows.resize(from(1, 4));
    std::ranges::generate(rows, [&] { return from(0, shape[2] - 3); });
  }

  Floats answer() const {
    Floats sums;
    for (int64_t image = 0; image < shape[0]; ++image) {
      for (const int64_t row : rows) {
        for (int64_t column = 0; column + 2 < shape[3]; ++column) {
          float& sum = sums.emplace_back();
          for (int64_t tap = 0; tap < kChannels * 9; ++tap) {
            const int64_t plane = image * kChannels + tap / 9;
            sum += pixels[(plane * shape[2] + row + tap / 3 % 3) * shape[3] + column + tap % 3];
          }
        }
      }
    }
    return sums;
  }

  Result ask(const Session& session, const RunOptions& options = {}) const {
    return session.run(
        {{HXR_F32, shape, pixels.data()}, {HXR_I64, Shape{std::ssize(rows)}, rows.data()}},
        options);
  }

  Shape shape;
  Floats pixels;
  Shape rows;
};

/// One in four fails: at its inputs, when it is planned, within a kernel, or by being cancelled.
bool is_answered_rightly(const Session& session, std::mt19937& random) {
  Question question(random);
  const size_t fault = random() % 16;
  if (fault >= 4) {
    const Floats wanted = question.answer();
    const Result result = question.ask(session);
    return values_of(result) == wanted &&
           result[1].tensor.dims[1] == std::ssize(wanted) - std::ranges::count(wanted, 0);
  }
  question.shape[1] -= fault == 0 ? 1 : 0;
  question.shape[3] = fault == 1 ? 2 : question.shape[3];
  question.rows.back() += fault == 2 ? 99 : 0;
  std::atomic<int> polls = 0;
  const RunOptions options{.cancelled = [&] { return fault == 3 && ++polls > 2; }};
  return error_from([&] { question.ask(session, options); }).status() ==
         (fault == 3 ? HXR_ERROR_CANCELLED : HXR_ERROR_INVALID);
}

int64_t resident_kilobytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE) / 1024;
}

// A leak of 32 bytes, the least that the heap hands out, in each request would be 2.5 MB.
TEST(Soak, MixedRequestsFromEightThreadsAreRightAndMemoryStaysFlat) {
  const bool is_slow = std::getenv("HEXRUN_SANITIZED") || std::getenv("HEXRUN_EMULATOR");
  const int requests = is_slow ? 4000 : 100'000;
  const Session session(network(), {.devices = "cpu,ref", .threads = kThreads});
  std::vector<int64_t> kilobytes;
  std::vector<int64_t> in_use;
  std::barrier round_ends(kThreads, [&]() noexcept {
    kilobytes.push_back(resident_kilobytes());
    in_use.push_back(static_cast<int64_t>(mallinfo2().uordblks / 1024));
  });
  const auto client = [&](unsigned seed) {
    std::mt19937 random(seed);
    int wrong = 0;
    for (int round = 0; round < kRounds; ++round) {
      for (int i = 0; i < requests / kThreads / kRounds; ++i) {
        wrong += is_answered_rightly(session, random) ? 0 : 1;
      }
      round_ends.arrive_and_wait();
    }
    return wrong;
  };
  std::vector<std::future<int>> clients;
  for (unsigned seed = 0; seed < kThreads; ++seed) {
    clients.push_back(std::async(std::launch::async, client, seed));
  }
  for (std::future<int>& wrong : clients) {
    EXPECT_EQ(wrong.get(), 0);
  }
  std::cout << "Resident kB after each tenth: " << join(kilobytes)
            << "\nOf the heap in use: " << join(in_use) << '\n';
  if (!is_slow) {  // A sanitizer holds on to what is freed.
    EXPECT_LT(in_use.back() - in_use[1], 2000);
    EXPECT_LT(kilobytes.back(), kilobytes[1] * 5 / 4);  // The heap's holes come and go.
  }
}

}  // namespace
}  // namespace hexrun::testing
