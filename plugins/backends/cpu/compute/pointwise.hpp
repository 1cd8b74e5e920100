// Adds the steps of elementwise functions, on operands of any layout.
#pragma once

#include "cpu/plan/planner.hpp"

namespace hexrun::cpu {

/// The function of a node of one input, if there is a micro-kernel for it.
std::optional<Unary> unary_of(Node node);
std::vector<std::string_view> unary_names();

void plan_unary(Planner& planner, Unary function, const View& input, Value output);

struct BinaryStep {
  Binary function;
  View a;
  View b;
  Unary after;  ///< Applied to each block while it is in the cache.
  Value output;
};

void plan_binary(Planner& planner, const BinaryStep& step);

}  // namespace hexrun::cpu
