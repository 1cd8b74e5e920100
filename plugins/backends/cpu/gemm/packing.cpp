#include "cpu/gemm/packing.hpp"

#include <cmath>
#include <numeric>

#include "cpu/gemm/balance.hpp"
#include "cpu/plan/compiler.hpp"
#include "cpu/runtime/cancellation.hpp"

namespace hexrun::cpu {
namespace {

/// Returns the list with each group's entries padded to `width`, or an empty one for null.
template <class T>
std::vector<T> pad_groups(const T* list, const WeightSource& source, int64_t width) {
  std::vector<T> padded(list != nullptr ? source.groups * width : 0);
  for (int64_t group = 0; list != nullptr && group < source.groups; ++group) {
    std::copy_n(list + group * source.layout.n, source.layout.n, padded.data() + group * width);
  }
  return padded;
}

}  // namespace

void pack_panel(const GemmKernel& kernel, const MatrixLayout& layout, int64_t panel,
                ConstPointer matrix, Pointer packed) {
  assert(matrix.dtype() == kernel.weight_type && packed.dtype() == kernel.weight_type);
  if (layout.k == 0) {
    return;  // An empty matrix may have no address.
  }
  const int64_t first = panel * kernel.nr;
  const int64_t columns = std::min(kernel.nr, layout.n - first);
  const int64_t tap_elements = round_up(layout.k, kernel.kr) * packed_n(kernel, columns);
  Pointer to = packed + first * packed_k(kernel, layout);
  for (const int64_t tap : layout.tap_offsets) {
    const ConstPointer from = matrix + (tap + first * layout.n_stride);
    kernel.pack({from.address(), layout.k, layout.k_stride, columns, layout.n_stride},
                to.address());
    to = to + tap_elements;
    poll_cancellation(tap_elements);
  }
}

void pack_matrix(const GemmKernel& kernel, const MatrixLayout& layout, ConstPointer matrix,
                 Pointer packed) {
  for (int64_t panel = 0; panel < num_panels(kernel, layout.n); ++panel) {
    pack_panel(kernel, layout, panel, matrix, packed);
  }
}

WeightSource filter_source(Dims shape, int64_t groups) {
  const int64_t taps = count_elements(shape.subspan(2));
  MatrixLayout layout{.tap_offsets = Shape(taps),
                      .k = shape[1],
                      .k_stride = taps,
                      .n = shape[0] / groups,
                      .n_stride = taps * shape[1]};
  std::iota(layout.tap_offsets.begin(), layout.tap_offsets.end(), 0);
  return {.layout = layout, .groups = groups, .group_stride = count_elements(shape) / groups};
}

WeightSource matrix_source(Dims shape) {
  return {.layout = {.k = shape[0], .k_stride = shape[1], .n = shape[1], .n_stride = 1}};
}

PackedWeights pack_weights(WeightMemory& memory, const GemmKernel& kernel,
                           const WeightSource& source) {
  const int64_t each = packed_k(kernel, source.layout) * packed_n(kernel, source.layout.n);
  PackedWeights packed{&kernel, memory.allocate(kernel.weight_type, source.groups * each)};
  if (source.has_weights()) {
    repack_weights(source, packed);
    packed.balance =
        &kernel == &memory.kernels().gemm->f32() ? std::make_shared<LazyBalance>() : nullptr;
  }
  return packed;
}

void repack_weights(const WeightSource& source, PackedWeights& packed) {
  const GemmKernel& kernel = *packed.kernel;
  const MatrixLayout& layout = source.layout;
  const int64_t k = packed_k(kernel, layout);
  const int64_t n = packed_n(kernel, layout.n);
  packed.bias = pad_groups(source.bias, source, n);
  packed.scales = pad_groups(source.scales, source, n);
  packed.sums = pad_groups(source.sums, source, n);
  packed.bias.resize(source.groups * n);
  flush_subnormals(packed.bias);

  const int64_t panels = num_panels(kernel, layout.n);
  sdk::parallel_for(source.groups * panels, [&](int64_t task, size_t) {
    const int64_t group = task / panels;
    const int64_t panel = task % panels;
    const Pointer matrix = Pointer(packed.storage.get(), kernel.weight_type) + group * k * n;
    pack_panel(kernel, layout, panel, source.weights + group * source.group_stride, matrix);
    if (kernel.weight_type == HXR_F32) {
      const int64_t first = panel * kernel.nr;
      float* begin = matrix.as<float>() + first * k;
      flush_subnormals({begin, begin + std::min(kernel.nr, n - first) * k});
    }
  });
}

void flush_subnormals(std::span<float> numbers) {
  for (float& number : numbers) {
    number = std::abs(number) < std::numeric_limits<float>::min() ? 0 : number;
  }
}

}  // namespace hexrun::cpu
