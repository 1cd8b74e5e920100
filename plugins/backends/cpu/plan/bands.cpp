#include "cpu/plan/bands.hpp"

#include <utility>

#include "cpu/plan/chain.hpp"

namespace hexrun::cpu {
namespace {

constexpr size_t kLongestChain = 12;

/// Rows that windows share with the next band are moved, which would dominate a lower band.
constexpr int64_t kLeastRows = 4;

/// A tensor of up to this many times the cache comes from the next level as fast as from a window.
constexpr int64_t kLargeTensor = 4;

/// Windows larger than the cache still pay if they are this many times smaller than their tensors.
constexpr int64_t kLeastSaving = 8;

/// The share of a step's rows that workers may do twice.
constexpr double kMostOverlap = 0.08;

class BandPlanner {
 public:
  BandPlanner(Plan& plan, const Machine& machine)
      : plan_(plan),
        cache_bytes_(machine.cache_bytes),
        least_tasks_(machine.least_tasks),
        uses_(plan.buffers.size(), {INT64_MAX, 0}) {
    for (int64_t index = 0; index < std::ssize(plan.steps); ++index) {
      for (const size_t buffer : plan.steps[index].buffers) {
        uses_[buffer] = {std::min(uses_[buffer].begin, index), index + 1};
      }
    }
  }

  void fuse() {
    std::vector<Step> fused;
    for (size_t first = 0; first < plan_.steps.size();) {
      std::optional<Chain> chain;
      size_t end = furthest_end(first);
      while (end > first + 1 && !(chain = worthwhile_chain(first, end))) {
        --end;
      }
      fused.push_back(chain ? joined(first, end, *chain) : std::move(plan_.steps[first]));
      first = std::max(end, first + 1);
    }
    plan_.steps = std::move(fused);
  }

 private:
  /// Each band reads all the weights again, so they must leave room in the cache for the windows.
  size_t furthest_end(size_t first) const {
    int64_t weights = 0;
    size_t end = first;
    for (; end < std::min(first + kLongestChain, plan_.steps.size()) && plan_.steps[end].pass;
         ++end) {
      weights += plan_.steps[end].pass->weight_bytes();
      if (weights > cache_bytes_ / 2) {
        break;
      }
    }
    return end;
  }

  int64_t room() const { return cache_bytes_ * 3 / 4; }

  std::span<const Step> steps(size_t first, size_t end) const {
    return std::span(plan_.steps).subspan(first, end - first);
  }

  std::optional<Chain> worthwhile_chain(size_t first, size_t end) const {
    int64_t largest = 0;
    for (const Step& step : steps(first, end - 1)) {
      const size_t buffer = step.images.back().buffer;
      if (plan_.buffers[buffer].kind != Buffer::kScratch ||
          std::cmp_less(uses_[buffer].begin, first) || std::cmp_greater(uses_[buffer].end, end)) {
        return std::nullopt;
      }
      largest = std::max(largest, static_cast<int64_t>(plan_.buffers[buffer].bytes));
    }
    std::optional<Chain> chain = largest > kLargeTensor * cache_bytes_
                                     ? Chain::of(steps(first, end), plan_.buffers)
                                     : std::nullopt;
    if (!chain) {
      return std::nullopt;
    }
    const int64_t meetings = divide_up(num_workers(), chain->images()) - 1;
    const bool pays = chain->height() * chain->images() >= 2 * num_workers() &&
                      chain->window_bytes(std::min(kLeastRows, chain->height())) <=
                          std::max(room(), chain->inner_bytes() / kLeastSaving) &&
                      chain->overlap() * static_cast<double>(meetings) <= kMostOverlap;
    return pays ? chain : std::nullopt;
  }

  /// As few as fit the cache, and as many for each worker.
  int64_t count_bands(const Chain& chain, int64_t weights) const {
    const int64_t least = chain.window_bytes(1);
    const int64_t per_row =
        std::max<int64_t>(chain.window_bytes(std::min<int64_t>(2, chain.height())) - least, 1);

    const int64_t rows = std::max(1 + (room() - weights - least) / per_row, kLeastRows);
    const int64_t workers = divide_up(num_workers(), chain.images());
    const int64_t each = std::max(divide_up(divide_up(chain.height(), rows), workers),
                                  workers > 1 ? least_tasks_ : 1);
    return std::min(each * workers, chain.height());
  }

  Step joined(size_t first, size_t end, Chain& chain) {
    Step whole{"bands"};
    int64_t weights = 0;
    for (const Step& step : steps(first, end)) {
      weights += step.pass->weight_bytes();
      for (const hxr_node* node : step.nodes) {
        if (std::ranges::count(whole.nodes, node) == 0) {
          whole.nodes.push_back(node);
        }
      }
      std::ranges::remove_copy_if(step.buffers, std::back_inserter(whole.buffers),
                                  [&](size_t buffer) { return chain.holds(buffer); });
    }
    const size_t windows = whole.buffers.emplace_back(plan_.buffers.size());
    const size_t bytes = chain.cut(count_bands(chain, weights)) * num_workers();
    plan_.buffers.push_back({Buffer::kScratch, 0, HXR_U8, bytes});
    whole.work = [chain = std::move(chain), windows](const Frame& frame) {
      chain.run(frame, windows);
    };
    return whole;
  }

  Plan& plan_;
  int64_t cache_bytes_;
  int64_t least_tasks_;
  std::vector<Range> uses_;  ///< For each buffer, the steps from its first use to its last.
};

}  // namespace

void fuse_bands(Plan& plan, const Machine& machine) { BandPlanner(plan, machine).fuse(); }

}  // namespace hexrun::cpu
