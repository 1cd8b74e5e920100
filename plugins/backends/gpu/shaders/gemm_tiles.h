// The tiles for which gemm.comp is built. embed_shaders.py compiles one variant for each row, named
// gemm_MxN, and ops/gemm.cpp chooses among them.
//
// A workgroup computes TILE_M x TILE_N results, and each of its threads MR x NR of them. NR is 4 or
// 8. The efficiency is an estimate of the speed relative to the first tile: a thread with a smaller
// MR x NR reads more shared memory for each multiply.
//
// GEMM_TILE(TILE_M, TILE_N, MR, NR, efficiency)
GEMM_TILE(128, 64, 8, 8, 1.0)
GEMM_TILE(64, 32, 4, 4, 0.6)
GEMM_TILE(128, 16, 4, 4, 0.5)
