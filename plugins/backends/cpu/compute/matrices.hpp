// Stacks of matrices as the problems of a gemm pass.
#pragma once

#include "cpu/compute/gemm_pass.hpp"

namespace hexrun::cpu {

/// The stack's axes, which are all but the last two.
inline Axes stack_of(const Axes& list) { return Dims(list).first(list.size() - 2); }

/// `right` holds packed matrices that an earlier step wrote. Without it, the weights are still to
/// set.
GemmProblem matrix_problem(View left, const std::optional<View>& right, Destination to);

void add_matrix_step(Planner& planner, const GemmProblem& problem);

/// Takes the operation's next node if it adds one constant to each column.
sdk::Constant take_bias(Compiler& compiler, int64_t columns);

}  // namespace hexrun::cpu
