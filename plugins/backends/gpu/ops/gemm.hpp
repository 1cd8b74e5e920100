// Dispatches shaders/gemm.comp, which matmuls and convolutions share: it chooses the tile, and
// whether to split K.
#pragma once

#include "gpu/plan/planner.hpp"

namespace hexrun::gpu {

/// A row of shaders/gemm_tiles.h.
struct GemmTile {
  std::string_view shader;
  int64_t m;
  int64_t n;
  double efficiency;
};

inline constexpr auto kGemmTiles = std::to_array<GemmTile>({
#define GEMM_TILE(m, n, mr, nr, efficiency) {"gemm_" #m "x" #n, m, n, efficiency},
#include "gpu/shaders/gemm_tiles.h"
#undef GEMM_TILE
});

struct GemmSize {
  int64_t count;  ///< The number of independent GEMMs.
  int64_t m;
  int64_t n;
  int64_t k_vec4s;  ///< K divided by 4, after each tap's channels are padded to a vec4.
  bool can_split_k;
};

struct GemmConfig {
  const GemmTile* tile;
  int64_t num_tiles;    ///< The tiles that cover all the results once.
  int64_t num_slices;   ///< The number of split-K slices, which is 1 if K is not split.
  int64_t slice_vec4s;  ///< This is a multiple of the shader's step of four vec4s.
};

/// Returns the configuration that the cost model expects to be fastest. No size may be 0 but K.
GemmConfig choose_gemm_config(const GemmSize& size, const Limits& limits);

/// Returns every shader that `dispatch_gemm` may use.
std::vector<std::string_view> gemm_shaders();

/// The views must have the six axes that gemm.comp describes, and the Params their two windows.
void dispatch_gemm(Planner& planner, ShaderArgs& args);

}  // namespace hexrun::gpu
