#include "cpu/compute/filter.hpp"

#include "cpu/compute/window_pass.hpp"
#include "cpu/compute/winograd.hpp"

namespace hexrun::cpu {

namespace {

bool is_depthwise_source(const WeightSource& source) {
  return source.layout.depth == 1 && source.layout.columns == 1 && source.word == Word::kFloat;
}

}  // namespace

const WinogradKernels* winograd_for(const Compiler& compiler, const WeightSource& source,
                                    Window2d window, Value image, double rival_gain) {
  if (!compiler.fuses() || source.groups > 1 || is_depthwise_source(source) ||
      image.rank() != kImageRank) {
    return nullptr;
  }
  const Dims shape = image.shape();
  const ConvolutionSize size{source.layout.depth,
                             source.layout.columns,
                             std::max<int64_t>(shape[kBatch], 1),
                             {shape[kHeight], shape[kWidth]}};
  return choose_transforms(compiler.kernels(), source.word, window, size, rival_gain);
}

Filter::Filter(Compiler& compiler, const WeightSource& source, const WinogradKernels* transforms)
    : groups_(source.groups),
      inputs_(source.layout.depth),
      outputs_(source.layout.columns),
      is_depthwise_(is_depthwise_source(source)),
      packed_(is_depthwise_ ? pack_for_window(compiler, source) : pack_for_gemm(compiler, source)) {
  if (transforms != nullptr) {
    winograd_ = transform_weights(compiler, source, packed_, *transforms);
  }
}

FilterPlan Filter::plan(Planner& planner, GemmProblem problem) const {
  if (is_depthwise_) {
    return {"depthwise", window_pass(planner, {WindowKind::kWeightedSum, problem.input,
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
  const auto direct = gemm_pass(planner, problem);
  Work winograd = plan_winograd(planner, problem, winograd_, direct);
  return {
      winograd ? (is_integer(packed_.word) ? "int8 winograd" : "winograd") : problem.kernel_name(),
      direct, std::move(winograd)};
}

void Filter::add_step(Planner& planner, const GemmProblem& problem) const {
  const std::vector<View> images = problem.destination.images(problem.input);
  std::vector<View> others = problem.other_operands();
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
