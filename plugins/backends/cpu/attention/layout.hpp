// The layout in which attention writes its result.
#pragma once

#include "cpu/plan/planner.hpp"

namespace hexrun::cpu {

/// Heads are usually joined next, so the output is laid out as the transpose that reads it wants.
inline Order attention_output_order(Value output) {
  const auto transpose = base::as<base::Transpose>(output.only_user());
  const bool keeps_rows = transpose && transpose->axes().back() == output.rank() - 1;
  return keeps_rows ? Order(transpose->axes()) : row_major(output.rank());
}

}  // namespace hexrun::cpu
