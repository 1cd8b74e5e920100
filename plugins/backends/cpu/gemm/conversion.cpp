#include "cpu/gemm/conversion.hpp"

#include "cpu/gemm/split_k.hpp"
#include "cpu/runtime/block_loop.hpp"

namespace hexrun::cpu {
namespace {

/// Adds a step that calls `convert(frame, extent, from, to)` on each block of `source`. `padded` is
/// the result, whose last axis may be longer. That padding is never written: its weights are 0.
template <class From, class To, class Convert>
void add_conversion_step(Planner& planner, const char* name, const View& source, const View& padded,
                         const std::vector<View>& others, Convert convert) {
  const auto kernel = [convert](const Block<2>& block) {
    const RowsOf<From> from = block.rows<From>(0);
    const RowsOf<To> to = block.rows<To>(1);
    const auto [from_stride, to_stride] = block.column_strides;
    if (from_stride == 1 && to_stride == 1) {
      convert(block.frame, block.extent, from, to);
      return;
    }
    // With a single channel, the block's columns are pixels.
    for (int64_t row = 0; row < block.extent.rows; ++row) {
      convert(block.frame, {block.extent.columns, 1}, {from.data + row * from.stride, from_stride},
              {to.data + row * to.stride, to_stride});
    }
  };
  View target = padded;
  target.shape = source.shape;
  planner.add_row_step(name, {source, padded}, block_loop<2>({source, target}, kernel), others);
  planner.detach_last_step();
}

}  // namespace

// K must be a multiple of KR, because the input's padding is whatever was in memory, and a NaN
// there would survive its weight of 0.
const GemmKernel& float_kernel_for(const Machine& machine, const WeightSource& source) {
  constexpr int64_t kMinK = 32;
  constexpr int64_t kMinN = 16;
  const GemmTable& table = *machine.kernels.gemm;
  const MatrixLayout& layout = source.layout;
  const int64_t lanes = machine.kernels.lanes;
  if (2 * layout.n < lanes && layout.k >= lanes && layout.total_k() >= 16 * layout.n &&
      !needs_split_k(table.f32(), layout.total_k())) {
    return *machine.kernels.dots;
  }
  const GemmKernel* fp16 = machine.uses_fp16 ? table.find(HXR_F16) : nullptr;
  const bool suits_fp16 = fp16 != nullptr && source.layout.k % fp16->kr == 0 &&
                          source.layout.total_k() >= kMinK && source.layout.n >= kMinN;
  return suits_fp16 ? *fp16 : table.f32();
}

PackedWeights pack_float_weights(WeightMemory& memory, const GemmKernel& kernel,
                                 const WeightSource& source) {
  if (kernel.weight_type == HXR_F32) {
    return pack_weights(memory, kernel, source);
  }
  const ConvertedWeights<float> gathered(source, kernel.kr, [&](int64_t /*output*/) {
    return [weights = source.weights.as<float>()](int64_t offset) { return weights[offset]; };
  });
  std::vector<Float16> rounded(gathered.elements().size());
  memory.kernels().gemm->to_fp16({1, std::ssize(rounded)}, {gathered.elements().data()},
                                 {rounded.data()});
  WeightSource narrow = gathered.source();
  narrow.weights = rounded.data();
  return pack_weights(memory, kernel, narrow);
}

View converted_input(Planner& planner, const InputFormat& format, const View& source,
                     const Order& order,
                     const std::optional<QuantizationParameters>& quantization) {
  if (planner.dtype(source) == format.dtype && source.shape[order.back()] % format.multiple == 0) {
    return source;
  }
  Axes shape = source.shape;
  shape[order.back()] = round_up(shape[order.back()], format.multiple);
  View converted = planner.temporary(format.dtype, shape, order);
  const Kernels& kernels = planner.kernels();
  if (format.dtype == HXR_F16) {
    add_conversion_step<float, Float16>(
        planner, "to fp16", source, converted, {},
        [&kernels](const Frame&, Extent extent, Rows from, RowsOf<Float16> to) {
          kernels.gemm->to_fp16(extent, from, to);
        });
  } else if (format.dtype == HXR_I16) {
    add_conversion_step<uint8_t, int16_t>(
        planner, "to int16", source, converted, quantization->views(),
        [&kernels, parameters = *quantization](const Frame& frame, Extent extent, ByteRows from,
                                               RowsOf<int16_t> to) {
          kernels.quantization->to_int16(parameters.read(frame), extent, from, to);
        });
  } else {
    const uint8_t flip = planner.dtype(source) == format.dtype ? 0 : kSignFlip;
    add_conversion_step<uint8_t, uint8_t>(
        planner, "to int8", source, converted, {},
        [&kernels, flip](const Frame&, Extent extent, ByteRows from, ByteRows to) {
          kernels.quantization->flip_bytes(flip, extent, from, to);
        });
  }
  return converted;
}

}  // namespace hexrun::cpu
