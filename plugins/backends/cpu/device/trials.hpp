// A small, fixed problem for each micro-kernel, which the self check runs on two instruction sets.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cpu/runtime/kernel_table.hpp"
#include "cpu/runtime/rows.hpp"

namespace hexrun::cpu {

/// A trial's output has at least this many rows, which are this far apart.
inline constexpr int64_t kTrialRows = 8;
inline constexpr int64_t kTrialStride = 160;

struct TrialCase {
  Extent extent;
  int variant;  ///< This counts the cases, and a trial takes its options from it.
  Rows output;  ///< This starts as zeros.
};

struct Trial {
  std::string kernel;
  std::vector<Extent> extents;

  /// Runs the kernel of that table, or its counterpart there.
  std::function<void(const Kernels&, const TrialCase&)> run;
};

/// Returns a trial for each row of each of these tables, and for each kernel that stands alone. The
/// tables must outlive the trials.
std::vector<Trial> trials_of(const Kernels& kernels);

/// Those of them that are for compact weights and attention.
std::vector<Trial> decoder_trials();

/// Those for typed functions, reductions, searches, interpolation, the FFT and doubles.
std::vector<Trial> tensor_trials(const Kernels& kernels);

}  // namespace hexrun::cpu
