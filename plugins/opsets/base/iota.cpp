// `iota`, which counts 0, 1, 2 and so on. Lowerings build ranges and index tables from it.
#include "checks.hpp"

namespace hexrun::base {
namespace {

Types infer_iota(Node node, Inputs inputs) {
  const Iota iota(node);
  const Shape count = inputs.extents(iota.count());
  require(count.size() == 1, "the count must have one element, but is ", inputs[iota.count()]);
  return {{HXR_I64, count}};
}

void run_iota(Node /*node*/, Call call) {
  const auto out = call.output().elements<int64_t>();
  Pacer().for_each(std::ssize(out), [&](int64_t i) { out[i] = i; });
}

}  // namespace

Ops iota_ops() {
  return {
      {.name = op_name(OpKind::kIota),
       .shape_inputs = input_mask(0),
       .infer = infer_iota,
       .run = run_iota},
  };
}

}  // namespace hexrun::base
