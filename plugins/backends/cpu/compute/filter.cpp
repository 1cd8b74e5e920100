#include "cpu/compute/filter.hpp"

#include "cpu/compute/window_pass.hpp"
#include "cpu/compute/winograd.hpp"

namespace hexrun::cpu {

Filter::Filter(Compiler& compiler, const WeightSource& source)
    : groups_(source.groups),
      inputs_(source.layout.depth),
      outputs_(source.layout.columns),
      is_depthwise_(inputs_ == 1 && outputs_ == 1 && source.scales == nullptr),
      packed_(is_depthwise_ ? pack_for_window(compiler, source) : pack_for_gemm(compiler, source)) {
}

Filter::Filter(Compiler& compiler, const WeightSource& source, Window2d window, Value image)
    : Filter(compiler, source) {
  if (compiler.fuses() && groups_ == 1 && !is_depthwise_ && image.rank() == kImageRank) {
    const Dims shape = image.shape();
    winograd_ = transform_weights(
        compiler, packed_, window,
        {inputs_, outputs_, std::max<int64_t>(shape[kBatch], 1), {shape[kHeight], shape[kWidth]}});
  }
}

FilterPlan Filter::plan(Planner& planner, GemmProblem problem) const {
  if (is_depthwise_) {
    return {"depthwise",
            window_pass(planner.kernels(), {WindowKind::kWeightedSum, problem.input,
                                            problem.destination, problem.window, &packed_})};
  }
  const int64_t width = padded_columns(planner.kernels(), outputs_);
  problem.input = problem.input.sliced(kChannel, 0, inputs_);
  problem.destination = problem.destination.map(
      [&](const View& image) { return image.sliced(kChannel, 0, outputs_); });
  problem.groups = {
      Axes{groups_},
      {{{inputs_}, {problem.window.taps() * inputs_ * width}, {width}, {outputs_}, {outputs_}}}};
  problem.use(packed_);
  const RowPassPointer direct = gemm_pass(planner, problem);
  Work winograd = plan_winograd(planner, problem, winograd_, direct);
  return {
      winograd ? (packed_.scales.empty() ? "winograd" : "int8 winograd") : problem.kernel_name(),
      direct, std::move(winograd)};
}

void Filter::add_step(Planner& planner, const GemmProblem& problem) const {
  const std::vector<View> images = problem.destination.images(problem.input);
  std::vector<View> others;
  if (problem.input_scale) {
    others.push_back(*problem.input_scale);
  }
  FilterPlan planned = plan(planner, problem);
  if (planned.winograd) {
    others.insert(others.end(), images.begin(), images.end());
    planner.step(planned.kernel, others, std::move(planned.winograd));
  } else {
    planner.row_step(planned.kernel, images, planned.direct, others);
  }
}

void check_filter(Node node, size_t weights, size_t bias) {
  require_image(node);
  supported_if(
      node.input(weights).is_constant() && (!node.input(bias) || node.input(bias).is_constant()),
      "it packs weights at load, and these are not constant");
  supported_if(node.input(weights).type().size() > 0, "the weights are empty");
}

}  // namespace hexrun::cpu
