// Softmax, layer norm and RMS norm along one axis. shaders/normalize.comp has their equations.
#include "gpu/ops/operators.hpp"
#include "gpu/ops/row_reduction.hpp"

namespace hexrun::gpu {
namespace {

/// The result keeps the layout of the input.
ShaderArgs normalize_args(Planner& planner, const FusedOp& fused, Value input, int mode) {
  const View x = planner.view(input);
  ShaderArgs args = result_args(planner, fused, x.order());
  args.input(SLOT_A) = x;
  args.params.mode = mode;
  return args;
}

void plan_softmax(Planner& planner, const FusedOp& fused) {
  const base::Softmax softmax(fused.head);
  const ShaderArgs args = normalize_args(planner, fused, softmax.x(), MODE_SOFTMAX);
  dispatch_rows_along(planner, "normalize", args, softmax.axis());
}

/// A layer norm over several axes then runs as its lowering, which is made of reductions.
void check_layer_norm(Node node) {
  check_f32(node);
  const size_t num_axes = base::LayerNorm(node).axes().size();
  supported_if(num_axes == 1, "the shader normalises along one axis, not ", num_axes);
}

void plan_layer_norm(Planner& planner, const FusedOp& fused) {
  const base::LayerNorm norm(fused.head);
  const int mode = norm.keep_mean() ? MODE_RMS_NORM : MODE_LAYER_NORM;
  ShaderArgs args = normalize_args(planner, fused, norm.x(), mode);
  args.params.scalar = static_cast<float>(norm.epsilon());
  dispatch_rows_along(planner, "normalize", args, norm.axes().front());
}

}  // namespace

Operators normalize_operators() {
  return {{OpKind::kSoftmax, check_f32, plan_softmax, {"normalize"}},
          {OpKind::kLayerNorm, check_layer_norm, plan_layer_norm, {"normalize"}}};
}

}  // namespace hexrun::gpu
