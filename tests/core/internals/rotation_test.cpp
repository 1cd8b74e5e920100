#include "runners/rotation.hpp"

#include <gmock/gmock.h>

namespace hexrun::core {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using namespace std::chrono_literals;

constexpr size_t kSampleBytes = 1000;

/// Member 0 takes 10 ms for a sample, and member 1 takes 30, after a first run of a second.
class TwoMembers : public ::testing::Test {
 protected:
  void SetUp() override {
    for (const size_t member : {0, 1}) {
      run_alone(member, 1s);
      run_alone(member, member == 0 ? 10ms : 30ms);
    }
  }

  void run_alone(size_t member, std::chrono::milliseconds time) {
    const Rotation::Share share = rotation_.share_out({member}, 1, kSampleBytes, now_)[0];
    rotation_.begin(share, now_);
    rotation_.end(share, true, now_ += time);
  }

  std::vector<Rotation::Share> begin(int64_t samples) {
    auto shares = rotation_.share_out({0, 1}, samples, samples * kSampleBytes, now_);
    std::ranges::for_each(shares, [&](const auto& share) { rotation_.begin(share, now_); });
    return shares;
  }

  Rotation rotation_{2};
  TimePoint now_;
};

// They would end at 10, 20 and 30 ms on the first, and at 30 and 60 on the second.
TEST_F(TwoMembers, ARequestGoesWhereItWouldFinishFirst) {
  std::vector<size_t> members;
  while (members.size() < 6) {
    members.push_back(begin(1)[0].member);
  }
  EXPECT_THAT(members, ElementsAre(0, 0, 1, 0, 0, 0));
}

TEST_F(TwoMembers, ABatchIsSplitInProportionToSpeed) {
  EXPECT_THAT(begin(8), ElementsAre(Field(&Rotation::Share::samples, 6),
                                    Field(&Rotation::Share::samples, 2)));
  EXPECT_EQ(begin(8).size(), 1);
}

TEST_F(TwoMembers, AnOverdueMemberGetsNoMore) {
  EXPECT_EQ(begin(1)[0].member, 0);
  now_ += 100ms;
  EXPECT_EQ(begin(1)[0].member, 1);
}

TEST_F(TwoMembers, ASlowMemberIsTriedAgainButSeldom) {
  int on_slow = 0;
  for (int run = 0; run < 3000; ++run) {
    const Rotation::Share share = begin(1)[0];
    on_slow += static_cast<int>(share.member);
    rotation_.end(share, true, now_ += share.member == 0 ? 10ms : 30ms);
  }
  EXPECT_THAT(on_slow, ::testing::AllOf(::testing::Gt(0), ::testing::Lt(10)));
}

}  // namespace
}  // namespace hexrun::core
