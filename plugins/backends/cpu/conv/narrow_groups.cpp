// A convolution whose groups are too narrow for the GEMM, such as ResNeXt's. The groups go across a
// vector's lanes instead: output o of every group is one depthwise convolution, over as many planes
// as a group has inputs. So each pixel is copied from [group][channel] to [channel][group], and
// back.
#include "cpu/conv/planar.hpp"
#include "cpu/depthwise/sliding_window.hpp"

namespace hexrun::cpu {
namespace {

class NarrowGroups : public PlanarConvolution {
 public:
  NarrowGroups(WeightMemory& memory, const PlanarWeights& weights) : groups_(weights.groups) {
    const WeightSource source = filter_source(weights);
    for (int64_t output = 0; output < source.layout.n; ++output) {
      outputs_.emplace_back(memory, source, weights.window.x.size, output);
    }
  }

  void repack(const PlanarWeights& weights) override {
    for (DepthwiseWeights& output : outputs_) {
      output.repack(filter_source(weights));
    }
  }

  bool takes_planes() const override { return true; }

  void add_steps(Planner& planner, const GemmProblem& problem) const override {
    const View& result = problem.epilogue.output;
    Epilogue epilogue = problem.epilogue;
    if (outputs_.size() > 1) {
      const Order order = channels_last(kImageRank);
      epilogue.output = planner.temporary(planner.dtype(result), result.shape, order);
      epilogue.residual = epilogue.output;
      if (epilogue.has_residual) {
        epilogue.residual = planner.temporary(HXR_F32, result.shape, order);
        planner.add_detached_copy(by_groups(problem.epilogue.residual, false),
                                  by_groups(epilogue.residual, true));
      }
    }
    std::vector<RowWorkPointer> planes;
    for (const DepthwiseWeights& weights : outputs_) {
      const auto plane = [&](const View& image) {
        return image.sliced(kChannel, weights.output * groups_, groups_);
      };
      planes.push_back(
          sliding_window_work(planner, {WindowKind::kWeightedSum, problem.input,
                                        epilogue.with_views(plane), problem.window, &weights}));
    }
    planner.add_step(
        "depthwise", epilogue.images(problem.input),
        [planes, shape = result.shape](const Frame& frame) {
          sdk::parallel_for(shape[kBatch] * shape[kHeight], [&](int64_t row, size_t thread) {
            for (const RowWorkPointer& plane : planes) {
              plane->run_rows(frame, row / shape[kHeight],
                              {row % shape[kHeight], row % shape[kHeight] + 1}, thread);
            }
          });
        });
    if (outputs_.size() > 1) {
      planner.add_detached_copy(by_groups(epilogue.output, true), by_groups(result, false));
    }
  }

 private:
  /// Returns images of the output as [batch, group, output of a group, height, width].
  View by_groups(View images, bool has_planes) const {
    const int64_t count = std::ssize(outputs_);
    images.shape[kChannel] = count;
    images.shape.insert(kChannel, groups_);
    images.strides[kChannel] = has_planes ? groups_ : 1;
    images.strides.insert(kChannel, has_planes ? 1 : count);
    return images;
  }

  int64_t groups_;
  std::vector<DepthwiseWeights> outputs_;
};

}  // namespace

std::unique_ptr<PlanarConvolution> pack_narrow_groups(WeightMemory& memory,
                                                      const PlanarWeights& weights) {
  const MatrixLayout group = filter_source(weights).layout;
  const int64_t lanes = std::max<int64_t>(memory.kernels().lanes, 4);
  const bool suits = weights.groups >= lanes && group.n < lanes && group.n * group.k > 1 &&
                     group.total_k() <= kMaxPartTaps;
  return suits ? std::make_unique<NarrowGroups>(memory, weights) : nullptr;
}

}  // namespace hexrun::cpu
