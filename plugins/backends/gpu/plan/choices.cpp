// The planner's choice among candidates, by their estimated costs or by the winners of tuning.
#include <cmath>
#include <utility>

#include "gpu/plan/planner.hpp"

namespace hexrun::gpu {

void Planner::choose(std::string key, std::vector<Candidate> candidates) {
  // If the driver has refused every candidate, one stays, and the runtime reports its refusal.
  const auto is_usable = [&](const Candidate& one) {
    return std::isfinite(one.cost) && !is_refused(one.label);
  };
  std::ranges::stable_sort(
      candidates, {}, [&](const Candidate& one) { return std::pair(!is_usable(one), one.cost); });
  Choice choice{.key = std::move(key), .fused_op = fused_op_};
  for (const Candidate& candidate : candidates | std::views::take_while(is_usable)) {
    choice.candidates.push_back(candidate.name);
  }
  if (choice.candidates.size() > 1 && !is_rehearsing_) {
    choice.chosen = hints_.choose ? hints_.choose(choice) : 0;
    plan_.choices.push_back(choice);
  }
  candidates.at(choice.chosen).dispatch();

  if (is_open_ && hints_.wants_spares) {
    for (const Candidate& candidate : candidates) {
      rehearse(candidate.dispatch);
    }
  }
}

void Planner::dispatch_either(bool is_first, const std::function<void()>& first,
                              const std::function<void()>& second) {
  (is_first ? first : second)();
  if (is_open_ && hints_.wants_spares) {
    rehearse(is_first ? second : first);
  }
}

void Planner::rehearse(const std::function<void()>& dispatch) {
  const bool was_rehearsing = std::exchange(is_rehearsing_, true);
  dispatch();
  is_rehearsing_ = was_rehearsing;
}

}  // namespace hexrun::gpu
