#include "cpu/attention/visibility.hpp"

#include <cstring>

namespace hexrun::cpu {
namespace {

/// Models hide a key with -∞ or with the least float. Either gives it a weight of exactly 0, unless
/// the row's other biases are nearly as low. A row of nothing but the least float sees every key.
constexpr float kHidden = -1e30F;
constexpr float kModerate = -1e20F;

/// The index of the first element that does not match, or `count`. Whole chunks are vectorised.
template <class Predicate>
int64_t count_while(const float* from, int64_t count, int64_t step, const Predicate& matches) {
  constexpr int64_t kChunk = 32;
  int64_t done = 0;
  for (; done + kChunk <= count; done += kChunk) {
    const float* chunk = step > 0 ? from + done : from - done - (kChunk - 1);
    int32_t matching = 0;
    for (int64_t i = 0; i < kChunk; ++i) {
      matching += matches(chunk[i]) ? 1 : 0;
    }
    if (matching < kChunk) {
      break;
    }
  }
  while (done < count && matches(from[done * step])) {
    ++done;
  }
  return done;
}

VisibleKeys visible_by_biases(const float* row, Range allowed) {
  const auto is_hidden = [](float bias) { return bias <= kHidden; };
  Range keys = allowed;
  keys.begin += count_while(row + keys.begin, keys.size(), 1, is_hidden);
  keys.end -= count_while(row + keys.end - 1, keys.size(), -1, is_hidden);
  const auto all = [&](const auto& predicate) {
    return count_while(row + keys.begin, keys.size(), 1, predicate) == keys.size();
  };
  if (all([](float bias) { return bias <= kModerate; })) {
    return {allowed, nullptr, row};
  }
  return {keys, nullptr, all([](float bias) { return bias == 0; }) ? nullptr : row};
}

VisibleKeys visible_by_booleans(const uint8_t* row, Range allowed) {
  const auto find = [&](auto search, int value, Range keys) {
    return static_cast<const uint8_t*>(search(row + keys.begin, value, keys.size()));
  };
  const auto forwards = [](const void* at, int byte, size_t size) {
    return memchr(at, byte, size);
  };
  const auto backwards = [](const void* at, int byte, size_t size) {
    return memrchr(at, byte, size);
  };
  const uint8_t* first = find(forwards, 1, allowed);
  if (first == nullptr) {
    return {};
  }
  const Range keys{first - row, find(backwards, 1, allowed) - row + 1};
  return {keys, find(forwards, 0, keys) != nullptr ? row : nullptr};
}

}  // namespace

VisibleKeys find_visible_keys(const AttentionMask& mask, int64_t batch, int64_t head, int64_t query,
                              Range allowed) {
  if (allowed.end <= allowed.begin) {
    return {};
  }
  if (mask.booleans.data != nullptr) {
    const uint8_t* row = mask.booleans.at(batch, head, query);
    if (mask.key_stride == 0) {
      return *row != 0 ? VisibleKeys{allowed} : VisibleKeys();
    }
    return visible_by_booleans(row, allowed);
  }
  if (mask.biases.data != nullptr) {
    const float* row = mask.biases.at(batch, head, query);
    return mask.key_stride == 0 ? VisibleKeys{allowed, nullptr, row}
                                : visible_by_biases(row, allowed);
  }
  return {allowed};
}

void write_bias(const VisibleKeys& visible, int64_t key_stride, Range block, float* to,
                int64_t stride) {
  const int64_t begin = std::clamp(visible.keys.begin, block.begin, block.end);
  const int64_t end = std::clamp(visible.keys.end, begin, block.end);
  const auto fill = [&](Range keys, const auto& bias_of) {
    for (int64_t key = keys.begin; key < keys.end; ++key) {
      to[(key - block.begin) * stride] = bias_of(key);
    }
  };
  const auto hidden = [](int64_t /*key*/) { return -kInfinity; };
  fill({block.begin, begin}, hidden);
  fill({end, block.end}, hidden);
  if (const float* biases = visible.biases) {
    fill({begin, end}, [=](int64_t key) { return biases[key * key_stride]; });
  } else if (const uint8_t* booleans = visible.booleans) {
    fill({begin, end}, [=](int64_t key) { return booleans[key] != 0 ? 0 : -kInfinity; });
  } else {
    fill({begin, end}, [](int64_t /*key*/) { return 0.0F; });
  }
}

}  // namespace hexrun::cpu
