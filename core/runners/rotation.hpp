// Decides which of several shared devices gets a request, by the rule of the earliest finish time:
//
//     finish(device) = what is left of its backlog + its time for the request
//
// A device's time is learnt as it works. It is the mean interval between its answers while it is
// busy, so it also holds for a device that overlaps its runs.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "base/clock.hpp"

namespace hexrun::core {

/// Its members are numbered from 0. It has no lock of its own.
class Rotation {
 public:
  /// Some of a request's samples, for one member.
  struct Share {
    size_t member;
    int64_t samples;
    double bytes;
    double seconds;  ///< As predicted.
  };

  explicit Rotation(size_t members) : members_(members) {}

  /// Shares a request among some members, of which there must be one. A busy member gets no part of
  /// a batch, since it gains more by whole requests.
  std::vector<Share> share_out(const std::vector<size_t>& members, int64_t samples, size_t bytes,
                               TimePoint now) const;

  /// Returns how many shares the member already has.
  size_t begin(const Share& share, TimePoint now) noexcept;

  /// Only a share that has succeeded says how fast its member is.
  void end(const Share& share, bool has_succeeded, TimePoint now) noexcept;

  size_t runs_of(size_t member) const { return members_[member].runs; }

 private:
  struct Rate {
    double seconds_per_byte = 0;
    size_t count = 0;  ///< Of the shares that have shown it.
  };

  struct Member {
    std::optional<double> seconds_for(double bytes) const;
    double backlog_left(TimePoint now) const;

    std::array<Rate, 4 * 64> rates;  ///< By size, in quarters of an octave.
    size_t in_flight = 0;
    double backlog = 0;
    TimePoint busy_since;  ///< Its last answer, or else the end of its idleness.
    size_t runs = 0;
    size_t passed_over = 0;  ///< The shares that others have had since its last one.
  };

  double seconds_for(size_t member, double bytes) const;

  std::vector<Member> members_;
};

}  // namespace hexrun::core
