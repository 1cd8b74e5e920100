// The JSON of a request to infer, parsed all but for its inputs' `data`. Those stay text until
// their type is known: a tree of numbers takes many times the memory of its text, and the JSON
// library knows neither NaN nor Infinity.
#pragma once

#include "lib/text/json.hpp"
#include "serve/memory_budget.hpp"

namespace hexrun::serve {

/// Charges `memory` with what the tree takes. The limits are a depth of 32, and 10,000 keys.
Json parse_json(std::string_view json, Charge& memory);

/// Roughly what a tree takes.
size_t bytes_of_tree(const Json& tree);

class RequestJson {
 public:
  /// Borrows `json`.
  RequestJson(std::string_view json, Charge& memory);

  const Json& tree() const { return tree_; }

  /// `input` is one of the tree's `inputs`.
  std::string_view data_of(const Json& input) const;

 private:
  std::string without_data(std::string_view json, Charge& memory);

  std::vector<std::string_view> data_;  ///< In the tree, each `data` is an index into these.
  Json tree_;
};

}  // namespace hexrun::serve
