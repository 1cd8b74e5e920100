#include "cpu/plan/bands.hpp"

#include <utility>

#include "cpu/plan/chain.hpp"
#include "cpu/tune.hpp"

namespace hexrun::cpu {
namespace {

constexpr size_t kLongestChain = 12;

class BandPlanner {
 public:
  BandPlanner(Plan& plan, int64_t cache_bytes)
      : plan_(plan), cache_bytes_(cache_bytes), uses_(plan.buffers.size(), {INT64_MAX, 0}) {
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
      if (weights > cache_bytes_ * TUNE(BW, 50) / 100) {
        break;
      }
    }
    return end;
  }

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
    std::optional<Chain> chain = largest > cache_bytes_ * TUNE(BL, 50) / 100
                                     ? Chain::of(steps(first, end), plan_.buffers)
                                     : std::nullopt;
    if (!chain) {
      return std::nullopt;
    }
    const int64_t meetings = divide_up(num_workers(), chain->images()) - 1;
    const bool pays = chain->height() * chain->images() >= 2 * num_workers() &&
                      chain->window_bytes(1) <= std::max(cache_bytes_ * TUNE(BX, 75) / 100,
                                                         chain->inner_bytes() / TUNE(BY, 32)) &&
                      chain->overlap() * static_cast<double>(meetings) <= TUNE(BO, 8) / 100.0;
    return pays ? chain : std::nullopt;
  }

  /// As few as fit the cache, and as many for each worker.
  int64_t count_bands(const Chain& chain, int64_t weights) const {
    const int64_t least = chain.window_bytes(1);
    const int64_t per_row =
        std::max<int64_t>(chain.window_bytes(std::min<int64_t>(2, chain.height())) - least, 1);
    const int64_t room = cache_bytes_ * TUNE(BR, 70) / 100 - weights - least;
    const int64_t rows = std::max<int64_t>(1 + room / per_row, TUNE(BM, 1));
    const int64_t workers = divide_up(num_workers(), chain.images());
    return std::min(divide_up(divide_up(chain.height(), rows), workers) * workers, chain.height());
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
  std::vector<Range> uses_;  ///< For each buffer, the steps from its first use to its last.
};

}  // namespace

void fuse_bands(Plan& plan, int64_t cache_bytes) { BandPlanner(plan, cache_bytes).fuse(); }

}  // namespace hexrun::cpu
