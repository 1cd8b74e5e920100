#include "cpu/gemm/run.hpp"

#include "cpu/gemm/prefetch.hpp"
#include "cpu/gemm/split_k.hpp"
#include "cpu/runtime/cancellation.hpp"

namespace hexrun::cpu {

void run_gemm(const GemmKernel& kernel, const GemmArgs& args, Prefetch& prefetch) {
  const int64_t total_k = args.taps * args.k;
  if (needs_split_k(kernel, total_k)) {
    run_split_k(kernel, args, prefetch);
    return;
  }
  kernel.run(args, prefetch);
  poll_cancellation(args.m * (args.n + kernel.n_multiple) * (total_k + 1));
}

void run_float_gemm(const GemmKernel& kernel, Extent extent, ConstRows a, const FloatPanels& b,
                    Rows c) {
  Prefetch prefetch = no_prefetch(a.data);
  const GemmArgs args{.m = extent.rows,
                      .n = extent.columns,
                      .k = b.k,
                      .a = {a.data, a.stride},
                      .b = b.panels,
                      .panel_stride = b.k * kernel.nr,
                      .c = {c.data, c.stride},
                      .output_stage = {b.bias}};
  run_gemm(kernel, args, prefetch);
}

}  // namespace hexrun::cpu
