#include "runners/rotation.hpp"

#include <algorithm>
#include <cmath>

namespace hexrun::core {
namespace {

/// A rate is the mean of about this many of the latest shares.
constexpr size_t kMemory = 8;

/// A member seems this much faster each time that it is passed over. So one slow run does not keep
/// it out for good, and a slow device costs under 1% of the time.
constexpr double kOptimism = 0.998;

/// A batch is dealt out in at most this many steps.
constexpr int64_t kMostSteps = 64;

int64_t size_class(double bytes) { return std::lround(4 * std::log2(bytes)); }

}  // namespace

// The first share of a size also plans, and maybe compiles, so it does not count.
std::optional<double> Rotation::Member::seconds_for(double bytes) const {
  const int64_t size = size_class(bytes);
  for (int64_t distance = 0; distance < std::ssize(rates); ++distance) {
    for (const int64_t other : {size + distance, size - distance}) {
      if (other >= 0 && other < std::ssize(rates) && rates[other].count > 1) {
        return rates[other].seconds_per_byte * bytes * std::pow(kOptimism, passed_over);
      }
    }
  }
  return std::nullopt;
}

// A share that is overdue is expected to take as long again, so a stuck member gets no more.
double Rotation::Member::backlog_left(TimePoint now) const {
  if (in_flight == 0) {
    return 0;
  }
  const double first = backlog / static_cast<double>(in_flight);
  return backlog - first + std::abs(first - seconds_in(now - busy_since));
}

// A member that is not known yet seems a little faster than the best, so that it is tried.
double Rotation::seconds_for(size_t member, double bytes) const {
  if (const std::optional<double> known = members_[member].seconds_for(bytes)) {
    return *known;
  }
  double best = HUGE_VAL;
  for (const Member& other : members_) {
    best = std::min(best, other.seconds_for(bytes).value_or(HUGE_VAL));
  }
  constexpr double kGuessPerByte = 1e-8;
  return std::isfinite(best) ? kOptimism * best : kGuessPerByte * bytes;
}

std::vector<Rotation::Share> Rotation::share_out(const std::vector<size_t>& members,
                                                 int64_t samples, size_t bytes,
                                                 TimePoint now) const {
  const double per_sample =
      std::max(static_cast<double>(bytes) / static_cast<double>(samples), 1.0);
  const auto share_of = [&](size_t member, int64_t count) {
    const double size = per_sample * static_cast<double>(count);
    return Share{member, count, size, seconds_for(member, size)};
  };
  const auto finish = [&](size_t member) {
    return members_[member].backlog_left(now) + share_of(member, samples).seconds;
  };
  const size_t fastest = std::ranges::min(members, {}, finish);
  std::vector<Share> shares;
  for (const size_t member : members) {
    if (members_[member].in_flight == 0) {
      shares.push_back({.member = member});
    }
  }
  if (samples == 1 || shares.size() < 2 || members_[fastest].in_flight > 0) {
    return {share_of(fastest, samples)};
  }
  const int64_t step = (samples + kMostSteps - 1) / kMostSteps;
  for (int64_t left = samples; left > 0; left -= step) {
    const auto grown = [&](const Share& share) {
      return share_of(share.member, share.samples + std::min(step, left));
    };
    Share& first =
        *std::ranges::min_element(shares, {}, [&](const Share& one) { return grown(one).seconds; });
    first = grown(first);
  }
  std::erase_if(shares, [](const Share& share) { return share.samples == 0; });
  return shares;
}

size_t Rotation::begin(const Share& share, TimePoint now) noexcept {
  for (Member& member : members_) {
    ++member.passed_over;
  }
  Member& member = members_[share.member];
  member.passed_over = 0;
  member.backlog += share.seconds;
  member.busy_since = member.in_flight == 0 ? now : member.busy_since;
  return member.in_flight++;
}

void Rotation::end(const Share& share, bool has_succeeded, TimePoint now) noexcept {
  Member& member = members_[share.member];
  if (has_succeeded) {
    Rate& rate = member.rates[size_class(share.bytes)];
    const double seen = seconds_in(now - member.busy_since) / share.bytes;
    const auto weight = static_cast<double>(std::clamp<size_t>(rate.count++, 1, kMemory));
    rate.seconds_per_byte += (seen - rate.seconds_per_byte) / weight;
    ++member.runs;
  }
  member.busy_since = now;
  member.backlog = --member.in_flight == 0 ? 0 : member.backlog - share.seconds;
}

}  // namespace hexrun::core
