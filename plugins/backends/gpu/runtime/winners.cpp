#include "gpu/runtime/winners.hpp"

namespace hexrun::gpu {

size_t Winners::choose(const Choice& choice) const {
  const std::lock_guard lock(mutex_);
  const auto [stored, is_new] = names_.try_emplace(choice.key);
  if (is_new) {
    stored->second = cache_.load(prefix_ + choice.key);
  }
  const auto winner = std::ranges::find(choice.candidates, stored->second);
  return winner == choice.candidates.end() ? 0 : winner - choice.candidates.begin();
}

void Winners::store(const Names& more) {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, name] : more) {
    names_[key] = name;
    cache_.store(prefix_ + key, name);
  }
}

}  // namespace hexrun::gpu
