#include "cpu/public/int16_gemm.hpp"

#include "cpu/device/instruction_set.hpp"
#include "cpu/elementwise/kernels.hpp"
#include "cpu/gemm/prefetch.hpp"

namespace hexrun::cpu {

Int16Gemm::Int16Gemm() : kernels_(choose_instruction_set(instruction_sets()).kernels) {
  assert(kKMultiple % kernels_->gemm->int16().kr == 0);
  assert(kNMultiple % kernels_->gemm->int16().n_multiple == 0);
}

void Int16Gemm::pack(Matrix<const int16_t> b, int16_t* packed_b) const {
  const MatrixLayout layout{.k = b.rows, .k_stride = b.stride, .n = b.columns, .n_stride = 1};
  pack_matrix(kernels_->gemm->int16(), layout, b.data, packed_b);
}

void Int16Gemm::multiply(Matrix<const int16_t> a, const int16_t* packed_b,
                         Matrix<int32_t> c) const {
  const GemmKernel& kernel = kernels_->gemm->int16();
  Prefetch prefetch = no_prefetch(a.data);
  const GemmArgs args{.m = c.rows,
                      .n = c.columns,
                      .k = a.columns,
                      .a = {a.data, a.stride},
                      .b = packed_b,
                      .panel_stride = a.columns * kernel.nr,
                      .c = {c.data, c.stride},
                      .c_type = HXR_I32};
  kernel.run(args, prefetch);
}

void Int16Gemm::activate(base::ActivationKind kind, float alpha, float beta,
                         Matrix<float> values) const {
  const Rows rows{values.data, values.stride};
  kernels_->elementwise->activation(kind)({alpha, beta}, {values.rows, values.columns}, rows, rows);
}

}  // namespace hexrun::cpu
