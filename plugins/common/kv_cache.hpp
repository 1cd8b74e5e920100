// What backends share for `cached_attention`: the extents of one step, and the rule by which the
// versions of a growing cache share their memory.
#pragma once

#include <list>
#include <mutex>

#include "hexrun/base/operators/language.hpp"

namespace hexrun::base {

/// Returns the shape of x[batch, heads, tokens, size] once it is broadcast against the first three
/// axes of `other`, which are the rotary tables' or the result's.
inline Shape broadcast_tokens(Dims x, Dims other) {
  Shape shape(x.begin(), x.end());
  for (size_t axis = 0; axis < 3; ++axis) {
    shape[axis] = x[axis] == 1 ? other[axis] : x[axis];
  }
  return shape;
}

/// Where one step's new tokens go. Take it from the tensors of each run, since a plan is kept while
/// the cache grows.
struct CacheStep {
  /// A tensor is null where the node lacks that operand. `starts` and `length` need their elements.
  CacheStep(int64_t batch, int64_t new_tokens, const hxr_tensor* past_keys,
            const hxr_tensor* given_starts, const hxr_tensor* given_length)
      : past(past_keys != nullptr ? past_keys->dims[2] : 0),
        length(given_length != nullptr
                   ? std::max(past, *static_cast<const int64_t*>(given_length->data))
                   : past + new_tokens),
        starts(given_starts != nullptr ? TensorView(*given_starts).to_vector<int64_t>()
                                       : Shape(batch, past)),
        ends(starts) {
    for (int64_t& end : ends) {
      require(end >= 0 && end <= past && end + new_tokens <= length, "cannot put ", new_tokens,
              " tokens at position ", end, ": the past has ", past, " tokens, and the present ",
              length);
      end += new_tokens;
    }
  }

  int64_t past;    ///< The tokens of the past.
  int64_t length;  ///< The tokens of the present.

  // For each sequence: where its new tokens start, and where they end. The rest is zeros.
  Shape starts;
  Shape ends;
};

/// The capacity to give a cache of that length. Growth by a quarter takes amortised constant time.
constexpr int64_t capacity_for(int64_t length) {
  return length + std::max<int64_t>(length / 4, 64);
}

/// The versions of one cache that are alive. Each is a prefix of the same memory, and never
/// changes. So a step may write in place only beyond the ends of them all. Otherwise, as when two
/// copies of a stream diverge, it copies. Any thread may use it.
class CacheVersions {
 public:
  /// Each version has an end for each sequence.
  using Version = std::list<Shape>::const_iterator;

  /// For a version that writes nothing, such as a shorter one.
  Version add(Shape ends) {
    const std::lock_guard lock(mutex_);
    return versions_.insert(versions_.end(), std::move(ends));
  }

  /// Adds the version that a step makes, unless it would write over what another holds.
  std::optional<Version> add_in_place(const CacheStep& step) {
    const std::lock_guard lock(mutex_);
    const auto is_clear = [&](const Shape& ends) {
      return std::ranges::equal(ends, step.starts, std::less_equal());
    };
    if (!std::ranges::all_of(versions_, is_clear)) {
      return std::nullopt;
    }
    return versions_.insert(versions_.end(), step.ends);
  }

  void remove(Version version) {
    const std::lock_guard lock(mutex_);
    versions_.erase(version);
  }

 private:
  std::mutex mutex_;
  std::list<Shape> versions_;
};

}  // namespace hexrun::base
