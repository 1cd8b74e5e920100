#include "session/state_pairs.hpp"

#include <map>

#include "internal/suggestion.hpp"

namespace hexrun::core {
namespace {

/// The text before, between and after a pattern's stars.
std::vector<std::string_view> literals_of(std::string_view pattern) {
  std::vector<std::string_view> literals;
  for (size_t star = 0; (star = pattern.find('*')) != std::string_view::npos;) {
    literals.push_back(pattern.substr(0, star));
    pattern.remove_prefix(star + 1);
  }
  literals.push_back(pattern);
  return literals;
}

/// Returns what each star stands for, if the name matches. The earlier stars take the least.
std::optional<std::vector<std::string_view>> match(std::string_view pattern,
                                                   std::string_view name) {
  const std::vector<std::string_view> literals = literals_of(pattern);
  std::vector<std::string_view> stars;
  if (!name.starts_with(literals.front())) {
    return std::nullopt;
  }
  name.remove_prefix(literals.front().size());
  for (size_t i = 1; i < literals.size(); ++i) {
    const size_t found = i + 1 < literals.size() ? name.find(literals[i]) : name.rfind(literals[i]);
    if (found == std::string_view::npos) {
      return std::nullopt;
    }
    stars.push_back(name.substr(0, found));
    name.remove_prefix(found + literals[i].size());
  }
  return name.empty() ? std::optional(stars) : std::nullopt;
}

/// The places of the ports that match, by what the stars stand for.
using Matches = std::map<std::vector<std::string_view>, size_t>;

Matches find_matches(const std::string& pattern, std::span<const Ports::Port> ports,
                     std::string_view kind) {
  Matches matches;
  std::vector<std::string> names;
  for (size_t i = 0; i < ports.size(); ++i) {
    names.push_back(ports[i].name);
    if (const auto stars = match(pattern, ports[i].name)) {
      matches.emplace(*stars, i);
    }
  }
  if (matches.empty()) {
    constexpr size_t kListed = 8;
    const std::string hint = suggestion(pattern, names);
    names.resize(std::min(names.size(), kListed));
    fail(HXR_ERROR_USAGE, "the state '", pattern, "' matches no ", kind, " of the model", hint,
         " The ", kind, "s: ", join(names), ports.size() > kListed ? ", and more." : ".");
  }
  return matches;
}

}  // namespace

std::vector<StatePair> find_state_pairs(const Ports& ports,
                                        std::span<const StatePattern> patterns) {
  if (patterns.empty()) {
    fail(HXR_ERROR_USAGE, "a stream needs at least one state");
  }
  std::map<size_t, size_t> outputs_by_input;
  for (const auto& [input, output] : patterns) {
    if (std::ranges::count(input, '*') != std::ranges::count(output, '*')) {
      fail(HXR_ERROR_USAGE, "'", input, "' and '", output, "' must have the same number of stars");
    }
    const Matches inputs = find_matches(input, ports.inputs(), "input");
    const Matches outputs = find_matches(output, ports.outputs(), "output");
    bool has_pair = false;
    for (const auto& [stars, place] : inputs) {
      const auto partner = outputs.find(stars);
      if (partner == outputs.end()) {
        continue;
      }
      has_pair = true;
      if (outputs_by_input.emplace(place, partner->second).first->second != partner->second) {
        fail(HXR_ERROR_USAGE, "the input '", ports.inputs()[place].name,
             "' is paired with two outputs");
      }
    }
    if (!has_pair) {
      fail(HXR_ERROR_USAGE, "no input that matches '", input, "' has an output that matches '",
           output, "' with the same text for each star");
    }
  }
  std::vector<StatePair> pairs;
  pairs.reserve(outputs_by_input.size());
  for (const auto& [input, output] : outputs_by_input) {
    pairs.push_back({input, output});
  }
  return pairs;
}

}  // namespace hexrun::core
