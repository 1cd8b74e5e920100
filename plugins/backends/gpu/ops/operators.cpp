#include "gpu/ops/operators.hpp"

namespace hexrun::gpu {

const Operator* find_operator(std::string_view name) {
  static const Operators all = [] {
    Operators joined;
    for (const auto family : {convolution_operators, gather_operators, matmul_operators,
                              movement_operators, reduction_operators, resampling_operators}) {
      std::ranges::move(family(), std::back_inserter(joined));
    }
    return joined;
  }();
  const auto found = std::ranges::find(all, name, &Operator::name);
  return found != all.end() ? &*found : nullptr;
}

std::vector<Value> data_inputs(Node node) {
  std::vector<Value> inputs;
  for (size_t i = 0; i < node.num_inputs(); ++i) {
    const bool decides_shapes =
        ((node.get()->definition->shape_inputs >> std::min<size_t>(i, 63)) & 1) != 0;
    if (node.input(i) && !decides_shapes) {
      inputs.push_back(node.input(i));
    }
  }
  return inputs;
}

void check_f32(Node node) {
  supported_if(node.input(0).dtype() == HXR_F32, "it computes on f32, not ",
               name_of(node.input(0).dtype()));
}

}  // namespace hexrun::gpu
