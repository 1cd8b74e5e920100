#include "cpu/compute/deep_products.hpp"

#include "cpu/compute/packing.hpp"
#include "cpu/pace.hpp"

namespace hexrun::cpu {
namespace {

/// That of a window of 3 x 3 on 512 channels.
constexpr int64_t kDeepestWhole = 4608;
constexpr int64_t kRunDepth = 1024;

/// The results that are summed together. It is the widest panel's, for the most rows.
constexpr int64_t kPartResults = kMostPiecedRows * 64;

/// Calls `visit` with each run of the block's depth. Its panels have `width` columns each.
template <class Visit>
void for_each_run(const GemmBlock& block, int64_t width, const Visit& visit) {
  std::array<const float*, kMostPiecedRows> starts;
  const int64_t taps_at_once = std::max<int64_t>(kRunDepth / block.depth, 1);
  for (int64_t tap = 0; tap < block.taps; tap += taps_at_once) {
    for (int64_t first = 0; first < block.depth; first += kRunDepth) {
      GemmBlock run = block;
      run.taps = std::min(taps_at_once, block.taps - tap);
      run.depth = std::min(kRunDepth, block.depth - first);
      run.weights += (tap * block.depth + first) * width;
      if (block.pieces == nullptr) {
        run.input.data += first;
      } else if (run.pieces += tap * block.extent.rows; first > 0) {
        std::transform(run.pieces, run.pieces + block.extent.rows, starts.begin(),
                       [first](const float* piece) { return piece + first; });
        run.pieces = starts.data();
      }
      visit(run);
    }
  }
}

/// The part has whole panels, or else only the last.
void multiply_part(const Kernels& kernels, Gemm gemm, const GemmBlock& part, Lookahead& ahead) {
  const auto [rows, columns] = part.extent;
  std::array<float, kPartResults> sums;
  std::array<double, kPartResults> totals;
  std::fill_n(totals.begin(), rows * columns, 0);
  const int64_t width = std::min(padded_columns(kernels, columns), kernels.panel_width);
  for_each_run(part, width, [&](GemmBlock& run) {
    run.terms = {};
    run.output = {sums.data(), columns};
    run.residual = {};
    run.bounds = {};
    gemm(run, ahead);
    for (int64_t i = 0; i < rows * columns; ++i) {
      totals[i] += sums[i];
    }
    pace(rows * width * run.taps * run.depth);
  });
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      double total = totals[row * columns + column];
      total += part.terms.bias != nullptr ? part.terms.bias[column] : 0;
      if (part.residual.data != nullptr) {
        total += part.residual.data[row * part.residual.stride + column];
      }
      part.output.data[row * part.output.stride + column] =
          std::min(std::max(static_cast<float>(total), part.bounds.low), part.bounds.high);
    }
  }
}

GemmBlock part_at(const Kernels& kernels, GemmBlock block, Extent first, Extent extent) {
  const auto move = [&](auto& rows, int64_t column) {
    rows.data = rows.data != nullptr ? rows.data + first.rows * rows.stride + column : nullptr;
  };
  move(block.input, 0);
  move(block.output, first.columns);
  move(block.residual, first.columns);
  block.weights += first.columns / kernels.panel_width * block.panel_stride;
  block.terms.bias = block.terms.bias != nullptr ? block.terms.bias + first.columns : nullptr;
  block.extent = extent;
  return block;
}

void multiply_in_runs(const Kernels& kernels, Gemm gemm, const GemmBlock& block, Lookahead& ahead) {
  const int64_t panel = kernels.panel_width;
  for (int64_t row = 0; row < block.extent.rows; row += kMostPiecedRows) {
    const int64_t rows = std::min(kMostPiecedRows, block.extent.rows - row);
    for (int64_t column = 0, count = 0; column < block.extent.columns; column += count) {
      const int64_t left = block.extent.columns - column;
      count = left < panel ? left : std::min(left, kPartResults / rows) / panel * panel;
      multiply_part(kernels, gemm, part_at(kernels, block, {row, column}, {rows, count}), ahead);
    }
  }
}

}  // namespace

void multiply_block(const Kernels& kernels, Word word, const GemmBlock& block, Lookahead& ahead) {
  const int64_t depth = block.taps * block.depth;
  if (depth > kDeepestWhole && !is_integer(word)) {
    multiply_in_runs(kernels, kernels.gemm_of(word), block, ahead);
    return;
  }
  kernels.gemm_of(word)(block, ahead);
  pace(block.extent.rows * (block.extent.columns + kernels.lanes) * (depth + 1));
}

}  // namespace hexrun::cpu
