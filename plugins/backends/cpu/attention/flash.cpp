#include "cpu/attention/flash.hpp"

#include <cmath>

#include "cpu/runtime/cancellation.hpp"

namespace hexrun::cpu {
namespace {

/// Keys are cut into parts until there are this many tasks, but no part is shorter than this.
constexpr int64_t kWantedTasks = 24;
constexpr int64_t kLeastKeysPerPart = 384;

/// The tiles of a task take turns with each block of keys, so that it comes from far memory once.
constexpr int64_t kMostTilesPerTask = 4;

constexpr int64_t kVisibleBytes = sizeof(VisibleKeys);

const AttentionKernel& kernel_for(const AttentionKernels& kernels, const AttentionShape& shape) {
  const int64_t rows = shape.group() * shape.queries;
  return 2 * rows > kernels.many.rows && rows > kernels.few.rows ? kernels.many : kernels.few;
}

}  // namespace

/// Some queries that share a head of K and V. Its state is their peaks, their totals and their
/// sums.
class FlashAttention::Tile {
 public:
  /// `memory` has `tile_floats` floats.
  Tile(const FlashAttention& owner, const AttentionOperands& operands, int64_t index, float* memory)
      : owner_(owner),
        shape_(owner.shape_),
        kernel_(owner.kernel_),
        operands_(operands),
        batch_(index / owner.tiles_per_head_ / shape_.kv_heads),
        kv_head_(index / owner.tiles_per_head_ % shape_.kv_heads),
        first_(index % owner.tiles_per_head_ * kernel_.rows),
        count_(std::min(kernel_.rows, shape_.group() * shape_.queries - first_)),
        state_(memory) {}

  /// Gets ready to take the queries past one part of their keys.
  void start(const VisibleKeys* all_visible, int64_t part, int64_t parts) {
    all_visible_ = all_visible;
    load_queries(state_ + owner_.state_floats());
    std::fill(std::fill_n(state_, kernel_.rows, -kInfinity), state_ + owner_.state_floats(), 0.0F);
    const auto [seen, plain] = key_ranges(all_visible);
    const Range share = part_of(seen.size(), part, parts);
    left_ = {seen.begin + share.begin, seen.begin + share.end};
    plain_ = plain;
  }

  /// Does the next block of keys, and returns false if there is none. A block either needs a bias
  /// throughout or not at all. `scratch` has room for the scores and for the bias.
  bool advance(float* scratch) {
    const int64_t first = left_.begin;
    if (first == left_.end) {
      return false;
    }
    const bool is_plain = first >= plain_.begin && first < plain_.end;
    const int64_t border = first < plain_.begin ? plain_.begin : left_.end;
    left_.begin = std::min({left_.end, first + kernel_.keys, is_plain ? plain_.end : border});
    const Range keys{first, left_.begin};
    float* const bias = scratch + kernel_.rows * kernel_.keys;
    kernel_.run(
        {.queries = count_,
         .key_size = shape_.key_size,
         .value_size = shape_.value_size,
         .softcap = shape_.softcap,
         .scaled_queries = state_ + owner_.state_floats(),
         .count = keys.size(),
         .keys = {operands_.keys.at(batch_, kv_head_, first), operands_.keys.token_stride},
         .values = {operands_.values.at(batch_, kv_head_, first), operands_.values.token_stride},
         .bias = is_plain ? nullptr : load_bias(all_visible_, keys, bias),
         .scores = scratch,
         .peaks = state_,
         .totals = state_ + kernel_.rows,
         .sums = state_ + 2 * kernel_.rows});
    poll_cancellation(kernel_.rows * keys.size() * (shape_.key_size + shape_.value_size + 1));
    return true;
  }

  void store_output() const {
    const float* const state = state_;
    const float* sums = state + 2 * kernel_.rows;
    const int64_t size = shape_.value_size;
    const int64_t step = kernel_.at(0, 1, size);
    for (int64_t row = 0; row < count_; ++row) {
      const float total = state[kernel_.rows + row];
      const bool is_zero = !operands_.has_keys ||
                           (total == 0 && shape_.guard != base::SoftmaxGuard::kNone) ||
                           (std::isnan(total) && shape_.guard == base::SoftmaxGuard::kNan);
      const float* from = sums + kernel_.at(row, 0, size);
      float* to = operands_.output.at(batch_, head_of(row), query_of(row));
      if (is_zero) {
        std::fill_n(to, size, 0.0F);
        continue;
      }
      const float inverse = 1 / total;
      for (int64_t i = 0; i < size; ++i) {
        to[i] = from[i * step] * inverse;
      }
    }
  }

 private:
  int64_t head_of(int64_t row) const {
    return kv_head_ * shape_.group() + (first_ + row) % shape_.group();
  }
  int64_t query_of(int64_t row) const { return (first_ + row) / shape_.group(); }

  const VisibleKeys& visible_to(const VisibleKeys* all, int64_t row) const {
    const int64_t head = operands_.mask.varies_by_head() ? head_of(row) : 0;
    return all[(head * shape_.batch + batch_) * shape_.queries + query_of(row)];
  }

  /// The keys that any of the queries sees, and those that all see with no bias.
  std::pair<Range, Range> key_ranges(const VisibleKeys* all) const {
    Range seen{INT64_MAX, 0};
    Range plain{0, INT64_MAX};
    for (int64_t row = 0; row < count_; ++row) {
      const VisibleKeys& visible = visible_to(all, row);
      const Range keys = visible.keys;
      if (keys.size() > 0) {
        seen = {std::min(seen.begin, keys.begin), std::max(seen.end, keys.end)};
      }
      plain = {std::max(plain.begin, keys.begin),
               std::min(plain.end, visible.is_plain() ? keys.end : 0)};
    }
    return {seen.end > 0 ? seen : Range{0, 0}, plain.begin < plain.end ? plain : Range{0, 0}};
  }

  /// The room after the queries holds one of them while it is turned.
  void load_queries(float* queries) const {
    const int64_t size = shape_.key_size;
    const int64_t step = kernel_.at(0, 1, size);
    float* const turned = queries + kernel_.rows * size;
    if (count_ < kernel_.rows) {
      std::fill(queries, turned, 0.0F);
    }
    for (int64_t row = 0; row < count_; ++row) {
      const float* from = operands_.queries.at(batch_, head_of(row), query_of(row));
      if (operands_.rotation.width > 0) {
        operands_.rotation.apply(owner_.kernels_, batch_, query_of(row), {from, from + size},
                                 turned);
        from = turned;
      }
      float* to = queries + kernel_.at(row, 0, size);
      const float scale = shape_.scale;
      for (int64_t i = 0; i < size; ++i) {
        to[i * step] = from[i] * scale;
      }
    }
  }

  const float* load_bias(const VisibleKeys* all, Range keys, float* bias) const {
    if (count_ < kernel_.rows) {
      std::fill_n(bias, kernel_.rows * kernel_.keys, 0.0F);
    }
    for (int64_t row = 0; row < count_; ++row) {
      write_bias(visible_to(all, row), operands_.mask.key_stride, keys,
                 bias + kernel_.at(row, 0, kernel_.keys), kernel_.at(0, 1, kernel_.keys));
    }
    return bias;
  }

  const FlashAttention& owner_;
  const AttentionShape& shape_;
  const AttentionKernel& kernel_;
  const AttentionOperands& operands_;
  int64_t batch_;
  int64_t kv_head_;
  int64_t first_;  ///< Among the rows of this head, which are [query][head of the group].
  int64_t count_;

  float* state_;  ///< The scaled queries follow it.
  const VisibleKeys* all_visible_ = nullptr;
  Range left_{};   ///< The keys that are still to do.
  Range plain_{};  ///< The keys that need no bias.
};

FlashAttention::FlashAttention(Planner& planner, const AttentionShape& shape)
    : kernels_(*planner.kernels().attention),
      shape_(shape),
      kernel_(kernel_for(kernels_, shape)),
      tiles_per_head_(divide_up(shape.group() * shape.queries, kernel_.rows)),
      tiles_(shape.batch * shape.kv_heads * tiles_per_head_),
      most_parts_(divide_up(kWantedTasks, std::max<int64_t>(tiles_, 1))) {
  const int64_t states = most_parts_ > 1 ? tiles_ * most_parts_ : 0;
  const int64_t bytes =
      round_up(shape.batch * shape.heads * shape.queries * kVisibleBytes, sdk::kCacheLineBytes) +
      states * state_floats() * element_bytes(HXR_F32);
  workspace_ = planner.temporary(HXR_U8, Axes{bytes}, row_major(1));
  const int64_t scratch_floats =
      2 * kernel_.rows * kernel_.keys + kMostTilesPerTask * tile_floats();
  planner.reserve_scratch(scratch_floats * element_bytes(HXR_F32));
}

void FlashAttention::find_visible(const AttentionOperands& operands, VisibleKeys* visible) const {
  const int64_t heads = operands.mask.varies_by_head() ? shape_.heads : 1;
  const int64_t cost = operands.mask.is_given() ? std::ranges::max(operands.ends) + 8 : 8;
  const auto find_rows = [&](Range rows, size_t) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const int64_t query = row % shape_.queries;
      const int64_t batch = row / shape_.queries % shape_.batch;
      const int64_t position = operands.starts[batch] + query;
      const int64_t end = operands.ends[batch];
      const Range allowed{
          shape_.window > 0 ? std::max<int64_t>(position + 1 - shape_.window, 0) : 0,
          shape_.is_causal ? std::min(position + 1, end) : end};
      const int64_t head = row / shape_.queries / shape_.batch;
      std::construct_at(visible + row,
                        find_visible_keys(operands.mask, batch, head, query, allowed));
    }
  };
  parallel_for_ranges(heads * shape_.batch * shape_.queries, 4 * kTaskElements / cost, find_rows);
}

/// Adds the later parts of a tile into its first, as one more block of keys would be added.
void FlashAttention::merge(float* state, int64_t parts) const {
  const int64_t rows = kernel_.rows;
  const int64_t size = shape_.value_size;
  const int64_t step = kernel_.at(0, 1, size);
  for (int64_t part = 1; part < parts; ++part) {
    const float* other = state + part * state_floats();
    for (int64_t row = 0; row < rows; ++row) {
      if (other[rows + row] == 0) {
        continue;
      }
      const float peak = std::max(state[row], other[row]);
      const float own_fade = std::exp(state[row] - peak);
      const float other_fade = std::exp(other[row] - peak);
      state[row] = peak;
      state[rows + row] = state[rows + row] * own_fade + other[rows + row] * other_fade;
      const int64_t first = 2 * rows + kernel_.at(row, 0, size);
      for (int64_t i = first; i < first + size * step; i += step) {
        state[i] = state[i] * own_fade + other[i] * other_fade;
      }
    }
  }
}

void FlashAttention::run(const Frame& frame, const AttentionOperands& operands) const {
  if (tiles_ == 0) {
    return;
  }
  std::byte* const memory = frame.pointer(workspace_).bytes();
  auto* const visible = reinterpret_cast<VisibleKeys*>(memory);
  auto* const states = reinterpret_cast<float*>(
      memory +
      round_up(shape_.batch * shape_.heads * shape_.queries * kVisibleBytes, sdk::kCacheLineBytes));
  find_visible(operands, visible);

  const int64_t parts =
      std::clamp<int64_t>(std::ranges::max(operands.ends) / kLeastKeysPerPart, 1, most_parts_);
  const int64_t per_task = std::clamp<int64_t>(tiles_ / (2 * kWantedTasks), 1, kMostTilesPerTask);
  sdk::parallel_for(divide_up(tiles_, per_task) * parts, [&](int64_t task, size_t thread) {
    auto* const scratch = reinterpret_cast<float*>(frame.scratch(thread));
    float* const first_state = scratch + 2 * kernel_.rows * kernel_.keys;
    const int64_t first = task / parts * per_task;
    std::array<std::optional<Tile>, kMostTilesPerTask> tiles;
    for (int64_t i = 0; i < std::min(per_task, tiles_ - first); ++i) {
      tiles[i]
          .emplace(*this, operands, first + i, first_state + i * tile_floats())
          .start(visible, task % parts, parts);
    }
    const auto advances = [&](std::optional<Tile>& tile) { return tile && tile->advance(scratch); };
    while (std::ranges::count_if(tiles, advances) > 0) {
    }
    if (parts > 1) {
      std::copy_n(first_state, state_floats(), states + task * state_floats());
      return;
    }
    for (const std::optional<Tile>& tile : tiles) {
      if (tile) {
        tile->store_output();
      }
    }
  });
  for (int64_t index = 0; parts > 1 && index < tiles_; ++index) {
    float* const state = states + index * parts * state_floats();
    merge(state, parts);
    Tile(*this, operands, index, state).store_output();
  }
}

}  // namespace hexrun::cpu
