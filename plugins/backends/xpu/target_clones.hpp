// Marks a function of plain loops, so that GCC also compiles it for AVX2 and chooses at load.
#pragma once

#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define HEXRUN_WIDE_LOOPS [[gnu::target_clones("avx2", "default"), gnu::flatten]]
#else
#define HEXRUN_WIDE_LOOPS
#endif
