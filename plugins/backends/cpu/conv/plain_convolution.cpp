// A convolution that is one filter, of floats or of quantised integers.
#include "cpu/conv/filter.hpp"
#include "cpu/gemm/quantized_weights.hpp"

namespace hexrun::cpu {
namespace {

class PlainConvolution : public PlanarConvolution {
 public:
  explicit PlainConvolution(Filter filter) : filter_(std::move(filter)) {}

  void repack(const PlanarWeights& weights) override { filter_.repack(filter_source(weights)); }
  std::optional<ArchivedWeights> archived() const override { return filter_.archived(); }
  InputFormat input_format() const override { return filter_.input_format(); }
  void add_steps(Planner& planner, const GemmProblem& problem) const override {
    filter_.add_step(planner, problem);
  }

 private:
  Filter filter_;
};

/// Winograd's convolution is in fp32, so it must beat the direct one in fp16 where that is allowed.
Filter pack_float_filter(WeightMemory& memory, const PlanarWeights& weights) {
  const WeightSource source = filter_source(weights);
  const GemmKernel& f32 = memory.kernels().gemm->f32();
  const GemmKernel& direct =
      source.has_weights() ? float_kernel_for(memory.machine(), source) : f32;
  const WinogradKernel* winograd =
      &direct != memory.kernels().dots
          ? winograd_for(memory.machine(), source, weights, f32, direct)
          : nullptr;
  if (winograd != nullptr || &direct == &f32) {
    return {memory, f32, source, weights.window, winograd};
  }
  return {source, pack_float_weights(memory, direct, source)};
}

/// Whether the depthwise kernel takes it, with sums that a float holds exactly. A node is accepted
/// before the instruction set is known, so its channels must fill the widest vector.
bool is_integer_depthwise(const Kernels& kernels, const WeightSource& layout, Window2d window) {
  constexpr int64_t kMaxExactTaps = (1 << 24) / (255 * 255);
  return layout.layout.k == 1 && layout.layout.n == 1 && layout.groups >= kMaxLanes &&
         window.taps() <= kMaxExactTaps &&
         find_depthwise_kernel(kernels, window, layout.groups) != nullptr;
}

/// Winograd's convolution is in int16, so it must beat the direct one in int8 where there is that.
Filter pack_quantized_filter(WeightMemory& memory, const base::Conv& conv,
                             const PlanarWeights& planar) {
  const GemmTable& table = *memory.kernels().gemm;
  const QuantizedWeights weights(conv, filter_source(planar), conv.bias());
  const WeightSource& layout = weights.source();
  if (is_integer_depthwise(memory.kernels(), layout, planar.window)) {
    return {memory, table.f32(), weights.to_floats().source(), planar.window, nullptr};
  }
  const GemmKernel& int16 = table.int16();
  const GemmKernel& direct = weights.fastest_kernel(table);
  const WinogradKernel* winograd = winograd_for(memory.machine(), layout, planar, int16, direct);
  if (winograd != nullptr || &direct == &int16) {
    const ConvertedWeights<int16_t> wide = weights.to_int16(int16);
    const bool is_exact = winograd != nullptr && is_exact_in_int16(wide.elements(), wide.outputs());
    if (is_exact || &direct == &int16) {
      return {memory, int16, wide.source(), planar.window, is_exact ? winograd : nullptr};
    }
  }
  return {layout, weights.pack(memory, direct)};
}

}  // namespace

std::unique_ptr<PlanarConvolution> pack_plain_convolution(WeightMemory& memory,
                                                          const PlanarWeights& weights) {
  return std::make_unique<PlainConvolution>(pack_float_filter(memory, weights));
}

std::unique_ptr<PlanarConvolution> restore_plain_convolution(const PlanarWeights& layout,
                                                             const ArchivedWeights& weights) {
  return std::make_unique<PlainConvolution>(
      Filter(filter_source(layout), *weights.packed, *weights.winograd));
}

std::unique_ptr<PlanarConvolution> pack_quantized_convolution(WeightMemory& memory,
                                                              const base::Conv& conv,
                                                              const PlanarWeights& layout) {
  return std::make_unique<PlainConvolution>(pack_quantized_filter(memory, conv, layout));
}

void check_quantized_convolution(const Kernels& kernels, const base::Conv& conv) {
  supported_if(conv.x().rank() <= int64_t{kImageRank},
               "the integer kernels slide windows over one or two axes");
  supported_if(conv.weights().is_constant() && (!conv.bias() || conv.bias().is_constant()),
               "the CPU backend packs integer weights at load, but these are not constant");
  const WeightSource layout = filter_source(conv.weights().shape(), conv.groups());
  QuantizedWeights::check(conv, layout);
  supported_if(layout.groups == 1 || layout.layout.k % 2 == 0 ||
                   is_integer_depthwise(kernels, layout, conv.window()),
               "the int16 GEMM needs an even number of channels in each group, but there are ",
               layout.layout.k);
}

}  // namespace hexrun::cpu
