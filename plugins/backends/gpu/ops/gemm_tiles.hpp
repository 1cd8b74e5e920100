// The tiles of the GEMM that each family of GPUs is offered.
#pragma once

#include <string>
#include <vector>

#include "gpu/plan/kernel.hpp"

namespace hexrun::gpu {

/// Each form is a shader.
enum class GemmForm : uint8_t { kShared, kDirect, kVector, kMatrix };

struct GemmTile {
  /// Returns a name such as "gemm_64x32", or "gemm_64x32_i8".
  std::string label(int arithmetic) const;

  /// Returns the shader with the tile's constants.
  Kernel kernel(const GemmParams& params, int arithmetic, const Limits& limits) const;

  GemmForm form;
  int m;  ///< A workgroup computes m x n results.
  int n;
  int mr;  ///< A thread computes mr x nr results, or a subgroup that many cooperative matrices.
  int nr;
  int quads;  ///< The length of a step along K.
  int threads;

  /// An estimate of the share of the device's peak, while it is busy. A thread with fewer results
  /// reads more operands for each multiply.
  double efficiency;
};

bool gains_from_fp16_arithmetic(const Limits& limits);

/// Returns the tiles that the device can run in this arithmetic, from the largest to the smallest.
std::vector<GemmTile> gemm_tiles(const Limits& limits, int arithmetic);

/// Every device can run this tile, in fp32 and in int8.
inline constexpr GemmTile kGemvTile{GemmForm::kVector, 1, 64, 1, 4, 1, 128, 0.12};

}  // namespace hexrun::gpu
