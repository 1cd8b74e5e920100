// Converts a GEMM's operands to the narrow types that its kernel takes: fp16, int16 or int8. The
// weights are converted once, at load. The input is converted by a step of its own on each run.
#pragma once

#include "cpu/gemm/packing.hpp"
#include "cpu/plan/compiler.hpp"
#include "cpu/quantization/parameters.hpp"

namespace hexrun::cpu {

/// Weights of another type, as [output][tap][k]. Each tap is padded with zeros to a multiple of KR.
template <class Element>
class ConvertedWeights {
 public:
  /// `reader_for(output)(offset)` gives the new value of the weight at that offset in `source`.
  template <class ReaderFor>
  ConvertedWeights(const WeightSource& source, int64_t kr, const ReaderFor& reader_for)
      : original_(source), tap_k_(round_up(source.layout.k, kr)), elements_(outputs() * total_k()) {
    sdk::parallel_for(outputs(), [&](int64_t output, size_t) {
      const MatrixLayout& layout = source.layout;
      const int64_t k = layout.k;
      const int64_t k_stride = layout.k_stride;
      const int64_t first =
          output / layout.n * source.group_stride + output % layout.n * layout.n_stride;
      Element* to = elements_.data() + output * total_k();
      const auto read = reader_for(output);
      for (const int64_t tap : layout.tap_offsets) {
        for (int64_t i = 0; i < k; ++i) {
          to[i] = read(first + tap + i * k_stride);
        }
        to += tap_k_;
      }
    });
  }

  /// The number of columns in all the groups.
  int64_t outputs() const { return original_.groups * original_.layout.n; }

  std::span<const Element> elements() const { return elements_; }
  std::span<const Element> column(int64_t output) const {
    return elements().subspan(output * total_k(), total_k());
  }

  /// Describes these weights, with the original's bias and scales. It borrows the elements.
  WeightSource source() const {
    WeightSource source = original_;
    source.weights = elements_.data();
    for (int64_t tap = 0; tap < source.layout.taps(); ++tap) {
      source.layout.tap_offsets[tap] = tap * tap_k_;
    }
    source.layout.k = tap_k_;
    source.layout.k_stride = 1;
    source.layout.n_stride = total_k();
    source.group_stride = source.layout.n * total_k();
    return source;
  }

 private:
  int64_t total_k() const { return original_.layout.taps() * tap_k_; }

  WeightSource original_;
  int64_t tap_k_;
  std::vector<Element> elements_;
};

/// Returns the fp16 kernel if the session asks for it and these fp32 weights are large enough to
/// repay the conversion. Otherwise it returns an fp32 kernel.
const GemmKernel& float_kernel_for(const Machine& machine, const WeightSource& source);

/// Packs fp32 weights for either of those kernels.
PackedWeights pack_float_weights(WeightMemory& memory, const GemmKernel& kernel,
                                 const WeightSource& source);

/// What a kernel needs of its input.
struct InputFormat {
  InputFormat(hxr_dtype type) : dtype(type) {}
  InputFormat(const GemmKernel& kernel) : dtype(kernel.input_type), multiple(kernel.kr) {}

  hxr_dtype dtype;
  int64_t multiple = 1;  ///< The innermost axis is padded to a multiple of this.
};

/// The last axis of `order` must be contiguous. An integer kernel needs the input's `quantization`.
View converted_input(Planner& planner, const InputFormat& format, const View& source,
                     const Order& order,
                     const std::optional<QuantizationParameters>& quantization = std::nullopt);

}  // namespace hexrun::cpu
