// What the operators see of a convolution over images, whatever its algorithm.
#pragma once

#include "cpu/gemm/conversion.hpp"
#include "cpu/gemm/gemm.hpp"
#include "cpu/plan/archive.hpp"

namespace hexrun::cpu {

/// The weights of a convolution over one or two axes, as its node has them. Those that a model
/// computes are null until it runs.
struct PlanarWeights {
  Shape shape;
  int64_t groups;
  const float* elements = nullptr;
  const float* bias = nullptr;

  Window2d window;  ///< It has no padding.

  /// The images' number and size, as far as they are known at load.
  int64_t images = HXR_UNKNOWN;
  Extent extent{HXR_UNKNOWN, HXR_UNKNOWN};
};

class PlanarConvolution {
 public:
  virtual ~PlanarConvolution() = default;

  /// Packs new weights in the place of those that were null.
  virtual void repack(const PlanarWeights& weights) = 0;

  /// Returns nothing unless a package is to hold the packed weights.
  virtual std::optional<ArchivedWeights> archived() const { return std::nullopt; }

  virtual InputFormat input_format() const { return HXR_F32; }

  /// Whether each pixel of the input must be [input of a group][group], and not the reverse.
  virtual bool takes_planes() const { return false; }

  /// `problem` has the images of all the groups, and lacks the weights.
  virtual void add_steps(Planner& planner, const GemmProblem& problem) const = 0;
};

std::unique_ptr<PlanarConvolution> pack_plain_convolution(WeightMemory& memory,
                                                          const PlanarWeights& weights);
/// `layout` has no data.
std::unique_ptr<PlanarConvolution> restore_plain_convolution(const PlanarWeights& layout,
                                                             const ArchivedWeights& weights);

std::unique_ptr<PlanarConvolution> pack_transposed_convolution(WeightMemory& memory,
                                                               const PlanarWeights& weights);

/// Returns null unless the groups are many, and each has too few outputs to fill a vector.
std::unique_ptr<PlanarConvolution> pack_narrow_groups(WeightMemory& memory,
                                                      const PlanarWeights& weights);

/// `layout` describes the node's weights, with no data.
std::unique_ptr<PlanarConvolution> pack_quantized_convolution(WeightMemory& memory,
                                                              const base::Conv& conv,
                                                              const PlanarWeights& layout);

void check_quantized_convolution(const Kernels& kernels, const base::Conv& conv);
void check_transposed_convolution(const base::Conv& conv);

/// Describes the weights of a convolution that is not transposed, for packing.
inline WeightSource filter_source(const PlanarWeights& weights) {
  WeightSource source = filter_source(weights.shape, weights.groups);
  source.weights = weights.elements != nullptr ? weights.elements : ConstPointer();
  source.bias = weights.bias;
  return source;
}

}  // namespace hexrun::cpu
