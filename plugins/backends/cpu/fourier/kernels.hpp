// The micro-kernel of the FFT: one pass of Stockham's autosort algorithm, by decimation in
// frequency. With radix p, m = N / (p x done) and w = e^(-+2 pi i / N),
//
//   y[k + done (p j + q)] = w^(done j q) x sum over r < p of w^(r q N / p) x[k + done (j + m r)]
//
// for each j < m, q < p and k < done, where `done` is the product of the earlier passes' radices.
//
// Several lines are transformed together, one in each lane. An element is then the lines' real
// parts, followed by their imaginary parts.
#pragma once

#include <complex>
#include <span>

namespace hexrun::cpu {

struct FftPass {
  int64_t radix;
  int64_t done;
  std::span<const std::complex<float>> roots;  ///< w^k, for each k below N.
  const float* input;
  float* output;
};

struct FourierKernels {
  void (*pass_of_lanes)(const FftPass& pass);  ///< For as many lines as a vector has lanes.
  void (*pass_of_one)(const FftPass& pass);
};

}  // namespace hexrun::cpu
