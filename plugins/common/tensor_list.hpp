// A list of tensors (an ONNX sequence or a Paddle tensor array), packed into 64-bit words so that
// control flow carries it like any other tensor.
//
// The list is a persistent randomised binary search tree, keyed by position, in an append-only log:
//
//   log  = (item | node)... root live_words
//   item = dtype rank dims... lod_size lod... elements...
//   node = left right count item
//
// An edit is two splits and two joins, each of which copies the nodes on one path:
//
//   (before, rest) = split(root, position)
//   (_, after)     = split(rest, erased)
//   root           = join(join(before, inserted), after)
//
// So reads and edits take O(log n) time, an edit extends the old list's memory in place, and the
// old list stays valid. A join takes each side's root with a probability in proportion to that
// side's size, which keeps the tree balanced (Martínez and Roura, "Randomized Binary Search Trees",
// 1998). The log is compacted once more than half of it is dead.
#pragma once

#include <cstring>
#include <functional>
#include <random>
#include <utility>

#include "hexrun/sdk/call.hpp"

namespace hexrun::base {

using TensorList = std::vector<TensorView>;

/// Borrows its words, which are untrusted, so every read checks them. Zero words are the empty
/// list.
class PackedList {
 public:
  explicit PackedList(Dims words = {}) : log_(words) {
    check(words.empty() || words.size() >= kTrailerWords);
    if (!words.empty()) {
      root_ = words[words.size() - 2];
      live_words_ = words.back();
      check(size() <= live_words_ && live_words_ <= std::ssize(words));
    }
  }

  int64_t size() const { return count_of(root_); }

  /// The item points into the words.
  TensorView operator[](int64_t position) const {
    for (TreeNode node = node_at(root_);;) {
      const int64_t before = count_of(node.left);
      if (position == before) {
        return item_at(node.item);
      }
      node = node_at(position < before ? node.left : node.right);
      position -= position < before ? 0 : before + 1;
    }
  }

  TensorList items() const {
    TensorList all;
    std::vector<TreeNode> unread;
    int64_t words = 0;
    for (int64_t place = root_; place != kNone || !unread.empty();) {
      if (place != kNone) {
        place = unread.emplace_back(node_at(place)).left;
        continue;
      }
      words += footprint(all.emplace_back(item_at(unread.back().item)));
      check(words <= std::ssize(log_));
      place = unread.back().right;
      unread.pop_back();
    }
    check(std::ssize(all) == size());
    return all;
  }

  /// Returns the type of an output tensor that holds so many words.
  using TypeOf = std::function<std::pair<hxr_dtype, Shape>(int64_t words)>;

  /// Makes an output of the call: this list, which is one of its inputs, with `erased` items from
  /// `position` on replaced by `inserted`.
  void splice(int64_t position, int64_t erased, const TensorList& inserted, sdk::Call call,
              size_t output, const TypeOf& type_of) const {
    PackedList edited = *this;
    if (std::ssize(log_) <= 2 * live_words_ + kSlackWords) {
      edited.append_edit(position, erased, inserted);
      edited.write(inserted, call, output, type_of);
      return;
    }
    TensorList all = items();  // Most of the log is dead, so it starts anew.
    const auto gap = all.erase(all.begin() + position, all.begin() + position + erased);
    all.insert(gap, inserted.begin(), inserted.end());
    PackedList().splice(0, 0, all, call, output, type_of);
  }

 private:
  /// A node's place is that of the word after it, so 0 is free to mean none. Its children lie
  /// before it, which bounds every walk.
  struct TreeNode {
    int64_t left;
    int64_t right;
    int64_t count;  ///< Of the items under it, with its own.
    int64_t item;
  };

  static constexpr int64_t kNone = 0;
  static constexpr int64_t kNodeWords = sizeof(TreeNode) / 8;
  static constexpr size_t kTrailerWords = 2;
  static constexpr int64_t kSlackWords = 4096;

  /// A balanced tree of any size is far shallower.
  static constexpr int kMaxDepth = 256;

  static void check(bool holds) {
    require(holds, "the input must be a sequence or a tensor array, but its bytes do not hold one");
  }

  static int64_t element_words(const TensorView& item) {
    return static_cast<int64_t>(item.bytes() + 7) / 8;
  }

  /// An item is its type, its rank, its extents, its packed offsets after their count, and its
  /// elements.
  static int64_t item_words(const TensorView& item) {
    return 3 + std::ssize(item.shape()) + std::ssize(item.packed_lod()) + element_words(item);
  }

  static int64_t footprint(const TensorView& item) { return item_words(item) + kNodeWords; }

  TensorView item_at(int64_t place) const {
    check(place >= 0 && place <= std::ssize(log_));
    Dims words = log_.subspan(place);
    const auto take = [&](int64_t count) {
      check(count >= 0 && count <= std::ssize(words));
      return std::exchange(words, words.subspan(count)).first(count);
    };
    const auto dtype = static_cast<hxr_dtype>(take(1)[0]);
    TensorView item(dtype, take(take(1)[0]));
    item = item.with_lod(take(take(1)[0]));
    item.data = const_cast<int64_t*>(take(element_words(item)).data());
    return item;
  }

  static int64_t* write_item(const TensorView& item, int64_t* next) {
    *next++ = item.dtype;
    for (const Dims list : {item.shape(), item.packed_lod()}) {
      *next++ = std::ssize(list);
      next = std::ranges::copy(list, next).out;
    }
    int64_t* end = next + element_words(item);
    auto* padding = std::copy_n(static_cast<const std::byte*>(item.data), item.bytes(),
                                reinterpret_cast<std::byte*>(next));
    std::fill(padding, reinterpret_cast<std::byte*>(end), std::byte{0});
    return end;
  }

  TreeNode node_at(int64_t place) const {
    if (place > new_nodes_start_ && !new_nodes_.empty()) {
      return new_nodes_[(place - new_nodes_start_) / kNodeWords - 1];
    }
    check(place >= kNodeWords && place <= std::ssize(log_));
    TreeNode node{};
    std::memcpy(&node, &log_[place - kNodeWords], sizeof node);
    check(node.left < place && node.right < place && node.count > 0 &&
          node.count <= std::ssize(log_));
    return node;
  }

  int64_t count_of(int64_t place) const { return place == kNone ? 0 : node_at(place).count; }

  int64_t add_node(int64_t left, int64_t item, int64_t right) {
    new_nodes_.push_back({left, right, count_of(left) + 1 + count_of(right), item});
    return new_nodes_start_ + std::ssize(new_nodes_) * kNodeWords;
  }

  int64_t add_balanced(Dims items) {
    if (items.empty()) {
      return kNone;
    }
    const size_t middle = items.size() / 2;
    const int64_t left = add_balanced(items.first(middle));
    return add_node(left, items[middle], add_balanced(items.subspan(middle + 1)));
  }

  /// The trees of the first `count` items and of the others.
  std::pair<int64_t, int64_t> split(int64_t tree, int64_t count, int depth = 0) {
    if (count <= 0 || count >= count_of(tree)) {
      return count <= 0 ? std::pair(kNone, tree) : std::pair(tree, kNone);
    }
    check(depth < kMaxDepth);
    const TreeNode node = node_at(tree);
    const int64_t before = count_of(node.left);
    if (count <= before) {
      const auto [first, others] = split(node.left, count, depth + 1);
      return {first, add_node(others, node.item, node.right)};
    }
    const auto [first, others] = split(node.right, count - before - 1, depth + 1);
    return {add_node(node.left, node.item, first), others};
  }

  int64_t join(int64_t first, int64_t second, int depth = 0) {
    if (first == kNone || second == kNone) {
      return first + second;
    }
    check(depth < kMaxDepth);
    const TreeNode a = node_at(first);
    const TreeNode b = node_at(second);
    if (static_cast<int64_t>(coin_() % (a.count + b.count)) < a.count) {
      return add_node(a.left, a.item, join(a.right, second, depth + 1));
    }
    return add_node(join(first, b.left, depth + 1), b.item, b.right);
  }

  /// The new items will follow the log, and the new nodes will follow them.
  void append_edit(int64_t position, int64_t erased, const TensorList& inserted) {
    for (int64_t i = 0; i < erased; ++i) {
      live_words_ -= footprint((*this)[position + i]);
    }
    Shape places;
    new_nodes_start_ = std::ssize(log_);
    for (const TensorView& item : inserted) {
      places.push_back(std::exchange(new_nodes_start_, new_nodes_start_ + item_words(item)));
      live_words_ += footprint(item);
    }
    coin_.seed(log_.size() * 0x9E3779B97F4A7C15 >> 32);
    const auto [before, rest] = split(root_, position);
    const int64_t after = split(rest, erased).second;
    root_ = join(join(before, add_balanced(places)), after);
  }

  void write(const TensorList& inserted, sdk::Call call, size_t output,
             const TypeOf& type_of) const {
    const auto [dtype, shape] =
        type_of(new_nodes_start_ + std::ssize(new_nodes_) * kNodeWords + kTrailerWords);
    const Shape kept{std::ssize(log_)};
    const TensorView whole =
        call.extend_input({HXR_I64, kept, log_.data()}, output, {dtype, shape});
    int64_t* next = static_cast<int64_t*>(whole.data) + log_.size();
    for (const TensorView& item : inserted) {
      next = write_item(item, next);
    }
    for (const TreeNode& node : new_nodes_) {
      next = std::ranges::copy(std::array{node.left, node.right, node.count, node.item}, next).out;
    }
    next[0] = root_;
    next[1] = live_words_;
  }

  Dims log_;
  int64_t root_ = kNone;
  int64_t live_words_ = 0;

  // During an edit.
  int64_t new_nodes_start_ = 0;
  std::vector<TreeNode> new_nodes_;
  std::minstd_rand coin_;
};

}  // namespace hexrun::base
