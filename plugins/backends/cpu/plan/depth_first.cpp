#include "cpu/plan/depth_first.hpp"

#include <utility>

#include "cpu/plan/line_buffers.hpp"

namespace hexrun::cpu {
namespace {

constexpr size_t kMaxChainSteps = 12;

/// The rows that a band shares with the next are moved, which would dominate a lower band.
constexpr int64_t kMinBandRows = 4;

/// A tensor of up to this many times the second-level cache comes from the third level as fast as
/// it would from a line buffer.
constexpr int64_t kLargeTensorCaches = 4;

/// Line buffers that overflow the cache still pay if their tensors are this many times larger.
constexpr int64_t kMinSaving = 8;

/// The share of a step's rows that may be computed twice, where two threads' bands meet.
constexpr double kMaxRecomputed = 0.08;

class DepthFirstPlanner {
 public:
  DepthFirstPlanner(Plan& plan, const Machine& machine)
      : plan_(plan), machine_(machine), lifetimes_(plan.buffers.size(), {INT64_MAX, 0}) {
    for (int64_t index = 0; index < std::ssize(plan.steps); ++index) {
      for (const size_t buffer : plan.steps[index].buffers) {
        lifetimes_[buffer] = {std::min(lifetimes_[buffer].begin, index), index + 1};
      }
    }
  }

  /// Takes the longest chain that pays from each step on.
  void run() {
    std::vector<Step> tiled;
    for (size_t first = 0; first < plan_.steps.size();) {
      std::optional<LineBufferedChain> chain;
      size_t end = furthest_end(first);
      while (end > first + 1 && !(chain = worthwhile_chain(first, end))) {
        --end;
      }
      tiled.push_back(chain ? joined(first, end, *chain) : std::move(plan_.steps[first]));
      first = std::max(end, first + 1);
    }
    plan_.steps = std::move(tiled);
  }

 private:
  /// Each band reads all the weights again, so they must leave half the cache to the line buffers.
  size_t furthest_end(size_t first) const {
    const size_t limit = std::min(first + kMaxChainSteps, plan_.steps.size());
    int64_t weight_bytes = 0;
    size_t end = first;
    for (; end < limit && plan_.steps[end].row_work; ++end) {
      weight_bytes += plan_.steps[end].row_work->weight_bytes();
      if (weight_bytes > machine_.l2_bytes / 2) {
        break;
      }
    }
    return end;
  }

  int64_t usable_cache_bytes() const { return machine_.l2_bytes * 3 / 4; }

  std::span<const Step> steps(size_t first, size_t end) const {
    return std::span(plan_.steps).subspan(first, end - first);
  }

  /// Whether the buffer is a temporary that no step outside these uses.
  bool is_private(size_t buffer, size_t first, size_t end) const {
    return plan_.buffers[buffer].kind == Buffer::kArena &&
           std::cmp_greater_equal(lifetimes_[buffer].begin, first) &&
           std::cmp_less_equal(lifetimes_[buffer].end, end);
  }

  std::optional<LineBufferedChain> worthwhile_chain(size_t first, size_t end) const {
    int64_t largest = 0;
    for (const Step& step : steps(first, end - 1)) {
      const size_t buffer = step.images.back().buffer;
      if (!is_private(buffer, first, end)) {
        return std::nullopt;
      }
      largest = std::max(largest, static_cast<int64_t>(plan_.buffers[buffer].bytes));
    }
    if (largest <= kLargeTensorCaches * machine_.l2_bytes) {
      return std::nullopt;
    }
    std::optional<LineBufferedChain> chain =
        LineBufferedChain::of(steps(first, end), plan_.buffers);
    return chain && pays(*chain) ? chain : std::nullopt;
  }

  bool pays(const LineBufferedChain& chain) const {
    const int64_t seams = divide_up(num_threads(), chain.images()) - 1;
    const int64_t allowed = std::max(usable_cache_bytes(), chain.inner_bytes() / kMinSaving);
    return chain.height() * chain.images() >= 2 * num_threads() &&
           chain.line_buffer_bytes(std::min(kMinBandRows, chain.height())) <= allowed &&
           chain.recomputed_share() * static_cast<double>(seams) <= kMaxRecomputed;
  }

  /// Returns the fewest bands for one image that fit the cache, with as many for each thread.
  int64_t count_bands(const LineBufferedChain& chain, int64_t weight_bytes) const {
    const int64_t one_row = chain.line_buffer_bytes(1);
    const int64_t two_rows = chain.line_buffer_bytes(std::min<int64_t>(2, chain.height()));
    const int64_t spare = usable_cache_bytes() - weight_bytes - one_row;
    const int64_t rows =
        std::max(1 + spare / std::max<int64_t>(two_rows - one_row, 1), kMinBandRows);

    const int64_t threads = divide_up(num_threads(), chain.images());
    const int64_t per_thread = std::max(divide_up(divide_up(chain.height(), rows), threads),
                                        threads > 1 ? machine_.min_tasks_per_thread : 1);
    return std::min(per_thread * threads, chain.height());
  }

  Step joined(size_t first, size_t end, LineBufferedChain& chain) {
    Step whole{"bands"};
    int64_t weight_bytes = 0;
    for (const Step& step : steps(first, end)) {
      weight_bytes += step.row_work->weight_bytes();
      for (const hxr_node* node : step.nodes) {
        if (std::ranges::count(whole.nodes, node) == 0) {
          whole.nodes.push_back(node);
        }
      }
      std::ranges::remove_copy_if(step.buffers, std::back_inserter(whole.buffers),
                                  [&](size_t buffer) { return chain.is_line_buffered(buffer); });
    }
    const size_t storage = whole.buffers.emplace_back(plan_.buffers.size());
    const size_t bytes = chain.cut_into_bands(count_bands(chain, weight_bytes)) * num_threads();
    plan_.buffers.push_back({Buffer::kArena, 0, HXR_U8, bytes});
    whole.work = [chain = std::move(chain), storage](const Frame& frame) {
      chain.run(frame, frame.buffers()[storage].bytes());
    };
    return whole;
  }

  Plan& plan_;
  const Machine& machine_;
  std::vector<Range> lifetimes_;  ///< For each buffer, the steps from its first use to its last.
};

}  // namespace

void tile_depth_first(Plan& plan, const Machine& machine) {
  DepthFirstPlanner(plan, machine).run();
}

}  // namespace hexrun::cpu
