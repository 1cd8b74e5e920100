// The tables are made for each family's registers, and `./dev bench --gpu-compilers` checks them:
//
//   RDNA, NVIDIA   128 registers a thread keep enough waves, which leaves room for 8 x 8 sums
//   GCN            84 registers keep three waves, which is 8 x 4
//   Adreno         128 registers hold 4 x 8 sums and all the operands of a step
//   Intel, Mali    64 registers, at SIMD16 or at all, which is 4 x 4
//
// Intel has no narrow tile, since its two loads of A a thread would not fit beside the sums.
#include "gpu/ops/gemm_tiles.hpp"

#include "hexrun/error.hpp"

namespace hexrun::gpu {
namespace {

/// These are in the order of GemmForm.
constexpr std::array<std::string_view, 4> kFormShaders{"gemm", "gemm_direct", "gemv",
                                                       "gemm_matrix"};

constexpr GemmTile shared(int m, int n, int mr, int nr, int quads, double efficiency) {
  return {GemmForm::kShared, m, n, mr, nr, quads, m / mr * n / nr, efficiency};
}

constexpr GemmTile direct(int m, int n, int mr, int nr, double efficiency) {
  return {GemmForm::kDirect, m, n, mr, nr, 1, m / mr * n / nr, efficiency};
}

/// The steps are those of fp32.
std::vector<GemmTile> table_of(Family family) {
  switch (family) {
    case Family::kRdna:
      return {shared(128, 128, 8, 8, 2, 1.0), shared(128, 64, 8, 4, 2, 0.85),
              shared(64, 64, 4, 4, 4, 0.65), shared(64, 32, 4, 4, 4, 0.55)};
    case Family::kNvidia:
      return {shared(128, 128, 8, 8, 2, 1.0), shared(128, 64, 8, 4, 2, 0.85),
              shared(128, 32, 8, 4, 4, 0.75), shared(64, 64, 4, 4, 4, 0.65)};
    case Family::kGcn:
      return {shared(128, 64, 8, 4, 2, 1.0), shared(64, 64, 4, 4, 4, 0.8),
              shared(64, 32, 4, 4, 4, 0.65)};
    case Family::kIntel:
      return {shared(64, 64, 4, 4, 4, 1.0)};
    case Family::kAdreno:
      return {direct(64, 64, 4, 8, 1.0), direct(128, 32, 4, 8, 0.9)};
    case Family::kMali:
    case Family::kVideoCore:
      return {direct(32, 32, 4, 4, 1.0), direct(64, 16, 4, 4, 0.85)};
    case Family::kGeneric:
      break;
  }
  return {shared(64, 64, 8, 4, 2, 1.0), shared(64, 32, 4, 4, 4, 0.75)};
}

/// Four subgroups share each tile. Tensor cores multiply several times as fast as the rest.
std::vector<GemmTile> matrix_tiles(const Limits& limits) {
  const MatrixShape& matrix = limits.matrix;
  const auto tile = [&](int fragments_m, int fragments_n, double efficiency) {
    return GemmTile{GemmForm::kMatrix,
                    2 * fragments_m * matrix.m,
                    2 * fragments_n * matrix.n,
                    fragments_m,
                    fragments_n,
                    matrix.k / 2,
                    4 * limits.subgroup_size,
                    efficiency};
  };
  return {tile(4, 2, 4.0), tile(2, 2, 3.0), tile(2, 1, 2.0)};
}

size_t shared_bytes(const GemmTile& tile, int arithmetic, const Limits& limits) {
  if (tile.form == GemmForm::kMatrix) {
    const int buffer = tile.m * (tile.quads + 2) + 4 * tile.quads * (tile.n / 4 + 2);
    return 2 * 8 * buffer + 4 * sizeof(float) * limits.matrix.m * limits.matrix.n;
  }
  const int lines = tile.quads * 4 >> arithmetic;
  return tile.form == GemmForm::kShared ? 2 * sizeof(float) * lines * (tile.m + tile.n + 4) : 0;
}

}  // namespace

std::string GemmTile::label(int arithmetic) const {
  constexpr std::array kSuffixes{"", "_f16", "_i8"};
  return text(kFormShaders[static_cast<int>(form)],
              form == GemmForm::kVector ? "" : text("_", m, "x", n), kSuffixes[arithmetic]);
}

Kernel GemmTile::kernel(const GemmParams& params, int arithmetic, const Limits& limits) const {
  Kernel kernel(kFormShaders[static_cast<int>(form)], params);
  kernel.variant.label = label(arithmetic);
  kernel.variant.workgroup_size = threads;
  kernel.set("ARITHMETIC", arithmetic).set("TILE_M", m).set("TILE_N", n);
  if (form == GemmForm::kShared || form == GemmForm::kMatrix) {
    kernel.set("QUADS", quads);
  }
  if (form == GemmForm::kMatrix) {
    kernel.variant.features |= kFp16Storage | kCooperativeMatrix;
    kernel.use_subgroups(limits).set("FRAGMENTS_M", mr).set("FRAGMENTS_N", nr);
    kernel.set("MATRIX_M", limits.matrix.m).set("MATRIX_N", limits.matrix.n);
    kernel.set("MATRIX_K", limits.matrix.k);
  } else {
    kernel.set("MR", mr).set("NR", nr);
  }
  if (form == GemmForm::kShared && arithmetic == ARITHMETIC_F32 &&
      limits.family == Family::kIntel) {
    kernel.use_subgroups(limits);
  }
  kernel.variant.features |= arithmetic == ARITHMETIC_F16 ? kFp16Arithmetic : 0;
  kernel.variant.features |= arithmetic == ARITHMETIC_I8 ? kDotProduct : 0;
  return kernel;
}

// The compilers of the other families have no mixed-precision multiply-add, and would convert each
// operand at every use.
bool gains_from_fp16_arithmetic(const Limits& limits) {
  const bool mixes = limits.family == Family::kRdna || limits.family == Family::kGcn ||
                     limits.family == Family::kGeneric;
  return limits.has(kCooperativeMatrix) || (limits.has(kFp16Arithmetic) && mixes);
}

std::vector<GemmTile> gemm_tiles(const Limits& limits, int arithmetic) {
  const auto those_that_fit = [&](std::vector<GemmTile> tiles) {
    for (GemmTile& tile : tiles) {
      // A word holds two fp16s or four bytes, so a step of as many words is longer.
      tile.quads <<= tile.form == GemmForm::kShared ? arithmetic : 0;
    }
    std::erase_if(tiles, [&](const GemmTile& tile) {
      return (tile.form == GemmForm::kDirect && arithmetic == ARITHMETIC_F16) ||
             tile.threads > limits.max_workgroup_size ||
             shared_bytes(tile, arithmetic, limits) > limits.max_shared_bytes;
    });
    return tiles;
  };
  std::vector<GemmTile> tiles;
  if (arithmetic == ARITHMETIC_F16 && limits.has(kCooperativeMatrix)) {
    tiles = those_that_fit(matrix_tiles(limits));
  }
  if (tiles.empty()) {
    tiles = those_that_fit(table_of(limits.family));
  }
  return tiles.empty() ? those_that_fit(table_of(Family::kGeneric)) : tiles;
}

}  // namespace hexrun::gpu
