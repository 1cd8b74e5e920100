#include "cpu/gemm/split_k.hpp"

#include "cpu/gemm/packing.hpp"
#include "cpu/gemm/run.hpp"
#include "cpu/runtime/cancellation.hpp"

namespace hexrun::cpu {
namespace {

// These two count steps of KR, since each step adds one term to an accumulator.

/// The longest sum that is not split, which is that of a 3x3 window on 512 channels.
constexpr int64_t kMaxUnsplitSteps = 4608;
constexpr int64_t kPartSteps = 1024;

/// The elements of C whose partial sums are held at once.
constexpr int64_t kSplitResults = kMaxRowsPerCall * kMaxNr;

/// Calls `visit` with the arguments for each part of K: several whole taps, or a part of one tap.
/// Every panel of B has `width` columns.
template <class Visit>
void for_each_part_of_k(const GemmKernel& kernel, const GemmArgs& args, int64_t width,
                        const Visit& visit) {
  const int64_t part_k = kPartSteps * kernel.kr;
  const int64_t part_taps = std::max<int64_t>(part_k / args.k, 1);
  std::array<const void*, kMaxRowsPerCall> shifted;
  for (int64_t tap = 0; tap < args.taps; tap += part_taps) {
    for (int64_t first = 0; first < args.k; first += part_k) {
      const auto shift = [&](const void* row) {
        return (ConstPointer(row, kernel.input_type) + first).address();
      };
      GemmArgs part = args;
      part.taps = std::min(part_taps, args.taps - tap);
      part.k = std::min(part_k, args.k - first);
      part.b =
          (ConstPointer(args.b, kernel.weight_type) + (tap * args.k + first) * width).address();
      if (args.indirection == nullptr) {
        part.a.data = shift(args.a.data);
      } else if (part.indirection += tap * args.m; first > 0) {
        std::transform(part.indirection, part.indirection + args.m, shifted.begin(), shift);
        part.indirection = shifted.data();
      }
      visit(part);
    }
  }
}

/// Computes up to `kSplitResults` elements of C. They span whole panels, or only the narrow last.
void sum_parts(const GemmKernel& kernel, const GemmArgs& args, Prefetch& prefetch) {
  std::array<float, kSplitResults> partial_sums;
  std::array<double, kSplitResults> totals;
  std::fill_n(totals.begin(), args.m * args.n, 0);
  const int64_t width = std::min(packed_n(kernel, args.n), kernel.nr);
  for_each_part_of_k(kernel, args, width, [&](GemmArgs& part) {
    part.c = {partial_sums.data(), args.n};
    part.output_stage = {};
    part.residual = {};
    part.clamp = {};
    kernel.run(part, prefetch);
    for (int64_t i = 0; i < args.m * args.n; ++i) {
      totals[i] += partial_sums[i];
    }
    poll_cancellation(args.m * width * part.taps * part.k);
  });
  const float* bias = args.output_stage.bias;
  for (int64_t row = 0; row < args.m; ++row) {
    float* c = static_cast<float*>(args.c.data) + row * args.c.stride;
    for (int64_t column = 0; column < args.n; ++column) {
      double total = totals[row * args.n + column];
      total += bias != nullptr ? bias[column] : 0;
      if (args.residual.data != nullptr) {
        total += args.residual.data[row * args.residual.stride + column];
      }
      c[column] = std::min(std::max(static_cast<float>(total), args.clamp.min), args.clamp.max);
    }
  }
}

/// The arguments for the elements of C from `first`, whose column starts a panel.
GemmArgs slice_of_c(const GemmKernel& kernel, GemmArgs args, Extent first, Extent extent) {
  args.m = extent.rows;
  args.n = extent.columns;
  if (args.indirection == nullptr) {
    const ConstPointer a(args.a.data, kernel.input_type);
    args.a.data = (a + first.rows * args.a.stride).address();
  }
  const ConstPointer b(args.b, kernel.weight_type);
  args.b = (b + first.columns / kernel.nr * args.panel_stride).address();
  args.c.data = static_cast<float*>(args.c.data) + first.rows * args.c.stride + first.columns;
  if (args.residual.data != nullptr) {
    args.residual.data += first.rows * args.residual.stride + first.columns;
  }
  if (args.output_stage.bias != nullptr) {
    args.output_stage.bias += first.columns;
  }
  return args;
}

}  // namespace

bool needs_split_k(const GemmKernel& kernel, int64_t total_k) {
  return total_k > kMaxUnsplitSteps * kernel.kr && !kernel.is_integer();
}

void run_split_k(const GemmKernel& kernel, const GemmArgs& args, Prefetch& prefetch) {
  for (int64_t row = 0; row < args.m; row += kMaxRowsPerCall) {
    const int64_t rows = std::min(kMaxRowsPerCall, args.m - row);
    for (int64_t column = 0; column < args.n;) {
      const int64_t left = args.n - column;
      const int64_t columns =
          left < kernel.nr ? left : std::min(left, kSplitResults / rows) / kernel.nr * kernel.nr;
      sum_parts(kernel, slice_of_c(kernel, args, {row, column}, {rows, columns}), prefetch);
      column += columns;
    }
  }
}

}  // namespace hexrun::cpu
