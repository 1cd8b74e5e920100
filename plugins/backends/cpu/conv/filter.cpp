#include "cpu/conv/filter.hpp"

#include "cpu/gemm/fast_gemm.hpp"
#include "cpu/winograd/cost_model.hpp"
#include "cpu/winograd/winograd.hpp"

namespace hexrun::cpu {
namespace {

bool takes_depthwise_kernel(const GemmKernel& gemm, const WeightSource& source) {
  return source.layout.k == 1 && source.layout.n == 1 && gemm.weight_type == HXR_F32;
}

}  // namespace

const WinogradKernel* winograd_for(const Machine& machine, const WeightSource& source,
                                   const PlanarWeights& planar, const GemmKernel& gemm,
                                   const GemmKernel& direct_gemm) {
  if (!machine.optimizes || !source.has_weights() || source.groups > 1 ||
      takes_depthwise_kernel(gemm, source)) {
    return nullptr;
  }
  const ConvolutionSize size{.input_channels = source.layout.k,
                             .output_channels = source.layout.n,
                             .images = std::max<int64_t>(planar.images, 1),
                             .output = planar.extent};
  return choose_winograd(*machine.kernels.winograd, gemm, planar.window, size,
                         direct_gemm.speedup / gemm.speedup);
}

Filter::Filter(const WeightSource& layout, PackedWeights packed, WinogradWeights winograd)
    : gemm_(packed.kernel),
      groups_(layout.groups),
      group_inputs_(round_up(layout.layout.k, gemm_->kr)),
      group_outputs_(layout.layout.n),
      packed_(std::move(packed)),
      winograd_(std::move(winograd)) {}

Filter::Filter(WeightMemory& memory, const GemmKernel& gemm, const WeightSource& source,
               Window2d window, const WinogradKernel* winograd)
    : Filter(source, {.kernel = &gemm}) {
  if (takes_depthwise_kernel(gemm, source)) {
    depthwise_.emplace(memory, source, window.x.size);
    return;
  }
  packed_ = pack_weights(memory, gemm, source);
  if (winograd != nullptr) {
    winograd_ = transform_filter(memory, source, packed_, *winograd);
  }
}

void Filter::repack(const WeightSource& source) {
  depthwise_ ? depthwise_->repack(source) : repack_weights(source, packed_);
}

FilterPlan Filter::plan(Planner& planner, GemmProblem problem) const {
  if (depthwise_) {
    const WindowProblem window{WindowKind::kWeightedSum,
                               problem.input,
                               problem.epilogue,
                               problem.window,
                               &*depthwise_,
                               /*count_pads=*/false,
                               problem.input_quantization};
    return {"depthwise", sliding_window_work(planner, window)};
  }
  const int64_t n = packed_n(*gemm_, group_outputs_);
  const int64_t group_weights = problem.window.taps() * group_inputs_ * n;
  problem.input = problem.input.sliced(kChannel, 0, group_inputs_);
  problem.epilogue = problem.epilogue.with_views(
      [&](const View& image) { return image.sliced(kChannel, 0, group_outputs_); });
  // These are the strides between groups, in the order of `GemmProblem::Operand`.
  problem.groups = {Axes{groups_},
                    {{{group_inputs_}, {group_weights}, {n}, {group_outputs_}, {group_outputs_}}}};
  problem.kernel = gemm_;
  problem.constant_weights = &packed_;

  const auto direct = std::make_shared<const BlockedGemm>(planner, problem);
  if (Work winograd = plan_winograd(planner, problem, winograd_, direct)) {
    return {gemm_->is_integer() ? "int8 winograd" : "winograd", direct, std::move(winograd)};
  }
  const GemmPlan fastest = fastest_gemm(planner, direct);
  if (fastest.takes_bands) {
    return {fastest.profile_name, fastest.work};
  }
  return {fastest.profile_name, direct,
          [work = fastest.work](const Frame& frame) { work->run(frame); }};
}

void Filter::add_step(Planner& planner, const GemmProblem& problem) const {
  const std::vector<View> images = problem.epilogue.images(problem.input);
  std::vector<View> others = problem.other_operands();
  FilterPlan planned = plan(planner, problem);
  if (planned.whole) {
    others.insert(others.end(), images.begin(), images.end());
    planner.add_step(planned.profile_name, others, std::move(planned.whole));
  } else {
    planner.add_row_step(planned.profile_name, images, planned.direct, others);
  }
}

}  // namespace hexrun::cpu
