#include "gpu/plan/step_table.hpp"

#include <bit>
#include <cmath>

namespace hexrun::gpu {
namespace {

using Words = base::Table<int32_t>;
using Quad = std::array<int32_t, 4>;

/// Its first word is also the bias 0.
constexpr Quad kOpenRow{0, ANY_TOKENS, 0, 0};

/// Beside a bias whose size is under the first, one below the second has a weight of exactly 0.
constexpr float kModerateBias = 1e20F;
constexpr float kHidingBias = -1e30F;

/// What decides the rows of a mask, which the layers of a model usually share.
struct MaskUse {
  size_t input;
  int64_t length;
  bool is_short;
  bool is_only_rule;

  auto operator<=>(const MaskUse&) const = default;
};

float bias_of(bool is_seen) { return is_seen ? 0 : -INFINITY; }
float bias_of(float bias) { return bias; }

void set_quad(Words& words, int64_t index, const Quad& quad) {
  std::ranges::copy(quad, words.begin() + 4 * index);
}

// Many exporters hide a key with the least float in place of -infinity. That hides it only beside a
// key with a moderate bias, which no other rule may then hide.
template <class T>
float greatest_hiding_bias(std::span<const T> row, const MaskUse& use) {
  const bool has_moderate =
      std::is_floating_point_v<T> && use.is_only_rule &&
      std::ranges::any_of(row, [](T one) { return std::abs(bias_of(one)) < kModerateBias; });
  return has_moderate ? kHidingBias : -INFINITY;
}

/// Appends the row's biases, if it needs any, and returns its quad.
template <class T>
Quad add_row(std::span<const T> row, const MaskUse& use, Words& words) {
  const float hiding = greatest_hiding_bias(row, use);
  const auto is_hidden = [&](T one) { return bias_of(one) <= hiding; };
  const auto first = std::ranges::find_if_not(row, is_hidden);
  if (first == row.end()) {
    return {};
  }
  const std::span<const T> seen(
      first, std::ranges::find_if_not(row | std::views::reverse, is_hidden).base());
  const auto start = static_cast<int32_t>(first - row.begin());
  const bool is_broadcast = row.size() == 1 && !use.is_short;
  const int32_t end = is_broadcast ? ANY_TOKENS : start + static_cast<int32_t>(seen.size());
  const bool is_uniform = std::ranges::all_of(seen, [&](T one) { return one == seen.front(); });
  if (is_uniform && bias_of(seen.front()) == 0) {
    return {start, end, 0, 0};
  }
  const auto place = static_cast<int32_t>(words.size());
  for (const T one : is_uniform ? seen.first(1) : seen) {
    words.push_back(std::bit_cast<int32_t>(bias_of(one)));
  }
  return is_uniform ? Quad{start, end, place, 0} : Quad{start, end, place - start, 1};
}

/// Returns the quad that finds the rows.
template <class T>
Quad add_rows(const TensorView& mask, const MaskUse& use, Words& words) {
  const int64_t first = base::divide_up(std::ssize(words), 4);
  const int64_t rows = count_elements(mask.shape().first(3));
  const int64_t width = mask.dims[3];
  words.resize(4 * (first + rows));
  for (int64_t row = 0; row < rows; ++row) {
    sdk::stop_if_cancelled();
    const auto keys = mask.elements<const T>().subspan(row * width, std::min(width, use.length));
    set_quad(words, first + row, add_row(keys, use, words));
  }
  const auto stride = [&](size_t axis) {
    const int64_t inner = count_elements(mask.shape().first(3).subspan(axis + 1));
    return static_cast<int32_t>(mask.dims[axis] > 1 ? inner : 0);
  };
  return {static_cast<int32_t>(first), stride(0), stride(1), stride(2)};
}

Quad add_mask(const TensorView& given, const MaskUse& use, Words& words) {
  base::Table<std::byte> storage;
  const TensorView mask = on_host(given, storage);
  return (mask.dtype == HXR_BOOL ? add_rows<bool> : add_rows<float>)(mask, use, words);
}

}  // namespace

int64_t end_of_records(std::span<const Plan::Step> steps) {
  return steps.empty()
             ? 1
             : steps.back().record + base::divide_up(RECORD_STARTS + steps.back().layout.batch, 4);
}

base::CacheStep lengths_of(const Plan::Step& step, sdk::Inputs inputs) {
  const auto tensor_of = [&](std::optional<size_t> input, const Shape& constant,
                             const Shape& dims) {
    return input ? inputs[*input] : TensorView(HXR_I64, dims, constant.data());
  };
  const Shape batch{step.layout.batch};
  const Shape one{1};
  const TensorView starts = tensor_of(step.starts, step.constant_starts, batch);
  const TensorView length = tensor_of(step.length, step.constant_length, one);
  const TensorView past = step.past[kKeys] ? inputs[*step.past[kKeys]] : TensorView();
  const bool has_starts = step.length || !step.constant_length.empty();
  return {step.layout.batch, step.new_tokens, step.past[kKeys] ? &past : nullptr,
          has_starts ? &starts : nullptr, has_starts ? &length : nullptr};
}

Words make_step_table(std::span<const Plan::Step> steps, std::span<const base::CacheStep> lengths,
                      sdk::Inputs inputs) {
  Words words(4 * end_of_records(steps));
  set_quad(words, 0, kOpenRow);
  std::map<MaskUse, Quad> masks;
  for (size_t index = 0; const Plan::Step& step : steps) {
    const base::CacheStep& own = lengths[index++];
    const int64_t length = std::min<int64_t>(own.length, ANY_TOKENS);
    words[4 * step.record + RECORD_LENGTH] = static_cast<int32_t>(length);
    std::ranges::copy(own.starts, words.begin() + 4 * step.record + RECORD_STARTS);
    if (step.mask) {
      const MaskUse use{*step.mask, length, step.has_short_mask, step.is_mask_only_rule};
      if (!masks.contains(use)) {
        masks[use] = add_mask(inputs[*step.mask], use, words);
      }
      set_quad(words, step.record, masks[use]);
    }
  }
  return words;
}

TensorView on_host(const TensorView& tensor, base::Table<std::byte>& storage) {
  if (tensor.buffer == nullptr) {
    return tensor;
  }
  storage.resize(tensor.bytes());
  sdk::check(tensor.buffer->read(tensor.buffer, storage.data()));
  return {tensor.dtype, tensor.shape(), storage.data()};
}

}  // namespace hexrun::gpu
