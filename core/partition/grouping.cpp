#include "partition/grouping.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace hexrun::core {
namespace {

using Key = std::array<uint64_t, 3>;

/// Numbers the distinct keys in their order. Neighbours mostly have the same one.
Grouping group_by(const std::vector<Key>& keys) {
  std::vector<Key> distinct;
  std::ranges::unique_copy(keys, std::back_inserter(distinct));
  std::ranges::sort(distinct);
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  Grouping grouping{std::vector<uint32_t>(keys.size()), static_cast<uint32_t>(distinct.size())};
  for (size_t v = 0; v < keys.size(); ++v) {
    grouping.partition_of[v] = v > 0 && keys[v] == keys[v - 1]
                                   ? grouping.partition_of[v - 1]
                                   : std::ranges::lower_bound(distinct, keys[v]) - distinct.begin();
  }
  return grouping;
}

class Grouper {
 public:
  Grouper(std::span<const Vertex> vertices, const Mapping& mapping, const std::vector<bool>& waits)
      : vertices_(vertices),
        mapping_(mapping),
        waits_(waits),
        levels_(vertices.size()),
        needs_(vertices.size()),
        feeds_(vertices.size()) {}

  Grouping run() {
    group_by_level();
    find_needs();
    find_feeds();
    std::vector<Key> keys(vertices_.size());
    for (size_t v = 0; v < keys.size(); ++v) {
      const uint64_t order = kMaskBits + std::popcount(needs_[v]) - std::popcount(feeds_[v]);
      keys[v] = {group_of(v), order, uint64_t{needs_[v]} << kMaskBits | feeds_[v]};
    }
    return group_by(keys);
  }

 private:
  static constexpr uint32_t kMaskBits = 32;

  uint32_t group_of(size_t v) const { return groups_.partition_of[v]; }
  bool waits(size_t v) const { return waits_[mapping_[v]]; }
  uint32_t bit_of(size_t v) const { return 1U << mapping_[v] % kMaskBits; }

  /// Whether the edge leads to another device at the next level, and the two can work at once.
  bool is_handover(size_t from, size_t to) const {
    return vertices_[from].stage == vertices_[to].stage && mapping_[from] != mapping_[to] &&
           levels_[from] + 1 == levels_[to] && (waits(from) || waits(to));
  }

  void group_by_level() {
    std::vector<Key> keys(vertices_.size());
    for (size_t v = 0; v < keys.size(); ++v) {
      for (const uint32_t p : vertices_[v].producers) {
        if (vertices_[p].stage == vertices_[v].stage) {
          levels_[v] = std::max(levels_[v], levels_[p] + (mapping_[p] != mapping_[v] ? 1 : 0));
        }
      }
      keys[v] = {vertices_[v].stage, levels_[v], mapping_[v]};
    }
    groups_ = group_by(keys);
  }

  void find_needs() {
    for (size_t v = 0; v < vertices_.size(); ++v) {
      for (const uint32_t p : vertices_[v].producers) {
        if (group_of(p) == group_of(v)) {
          needs_[v] |= needs_[p];
        } else if (!waits(v) && is_handover(p, v)) {
          needs_[v] |= bit_of(p);
        }
      }
    }
  }

  /// For each group, whether it has multiply-adds among the vertices that feed nothing.
  std::vector<bool> find_idle_macs() const {
    std::vector<bool> has_macs(groups_.count);
    for (size_t v = 0; v < vertices_.size(); ++v) {
      if (vertices_[v].has_macs && feeds_[v] == 0) {
        has_macs[group_of(v)] = true;
      }
    }
    return has_macs;
  }

  void find_feeds() {
    const std::vector<bool> has_macs = find_idle_macs();
    for (size_t v = vertices_.size(); v-- > 0;) {
      for (const uint32_t p : vertices_[v].producers) {
        if (group_of(p) == group_of(v)) {
          feeds_[p] |= feeds_[v];
        } else if (is_handover(p, v) && (!waits(p) || has_macs[group_of(v)])) {
          feeds_[p] |= waits(p) ? 1 : bit_of(v);
        }
      }
    }
    const std::vector<bool> pays = find_idle_macs();
    for (size_t v = 0; v < vertices_.size(); ++v) {
      if (waits(v) && !pays[group_of(v)]) {
        feeds_[v] = 0;
      }
    }
  }

  std::span<const Vertex> vertices_;
  const Mapping& mapping_;
  const std::vector<bool>& waits_;
  std::vector<uint32_t> levels_;
  Grouping groups_;
  std::vector<uint32_t> needs_;  ///< Masks of devices.
  std::vector<uint32_t> feeds_;
};

}  // namespace

Grouping group_into_partitions(std::span<const Vertex> vertices, const Mapping& mapping,
                               const std::vector<bool>& waits) {
  return Grouper(vertices, mapping, waits).run();
}

}  // namespace hexrun::core
