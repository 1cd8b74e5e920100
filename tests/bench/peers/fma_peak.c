/* Prints one core's peak rate of fp32 multiply-adds, in GFLOP/s. Build it with -march=native. */
#include <stdio.h>
#include <time.h>

#if defined(__AVX512F__)
enum { kBytes = 64 };
#elif defined(__AVX__)
enum { kBytes = 32 };
#else
enum { kBytes = 16 };
#endif

/* Enough independent sums to hide the latency, and few enough to stay in registers. */
enum { kSums = 12, kSteps = 2000000, kTrials = 50 };

typedef float Vector __attribute__((vector_size(kBytes)));

static volatile float opaque = 0.5F;

static double trial(void) {
  const Vector factor = (Vector){0} + opaque;
  Vector sums[kSums];
  for (int i = 0; i < kSums; ++i) {
    sums[i] = factor + (float)i;
  }
  const clock_t start = clock();
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
    for (int i = 0; i < kSums; ++i) {
      sums[i] = sums[i] * factor + factor;
    }
  }
  for (int i = 0; i < kSums; ++i) {
    opaque = sums[i][0] / 2;
  }
  const double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
  return 2e-9 * kSums * kSteps * kBytes / sizeof(float) / seconds;
}

int main(void) {
  double best = 0;
  for (int i = 0; i < kTrials; ++i) {
    const double rate = trial();
    best = rate > best ? rate : best;
  }
  printf("%.1f\n", best);
  return 0;
}
