// `pad`: padding with a constant, or with the tensor's own elements (edge, reflect and wrap).
#include "checks.hpp"
#include "hexrun/base/padding.hpp"
#include "hexrun/sdk/loop_nest.hpp"

namespace hexrun::base {
namespace {

Types infer_pad(Node node, Inputs inputs) {
  const Pad pad(node);
  const PadMode mode = pad.mode();
  require_same_dtype(inputs[pad.x()], inputs[pad.fill()]);
  require(inputs[pad.fill()].rank == 0, "the padding value must be a scalar, but is ",
          inputs[pad.fill()]);
  Shape shape = inputs[pad.x()].copy_shape();
  const size_t rank = shape.size();
  Shape pads = inputs.extents(pad.pads());
  require(may_equal(inputs[pad.pads()].size(), 2 * std::ssize(shape)),
          "the pads must have a start and an end for each axis of ", inputs[pad.x()], ", but are ",
          pads);
  pads.resize(2 * rank, HXR_UNKNOWN);
  for (size_t i = 0; i < rank; ++i) {
    if (!is_known(shape[i]) || !is_known(pads[i]) || !is_known(pads[rank + i])) {
      shape[i] = HXR_UNKNOWN;
      continue;
    }
    const PadAxis axis(shape[i], pads[i], pads[rank + i]);
    require(mode == PadMode::kConstant || axis.kept > 0 || axis.output == 0, "mode '",
            node.string("mode"), "' needs elements to repeat, but axis ", i, " of ",
            inputs[pad.x()], " has none left");
    shape[i] = axis.output;
  }
  return {{inputs[pad.x()].dtype, shape}};
}

void run_pad(Node node, Call call) {
  const Pad pad(node);
  const TensorView x = call.input(pad.x());
  const Dims pads = call.input(pad.pads()).elements<const int64_t>();
  const PadMode mode = pad.mode();
  std::vector<PadAxis> axes;
  for (int64_t i = 0; i < x.rank; ++i) {
    axes.emplace_back(x.dims[i], pads[i], pads[x.rank + i]);
  }
  const Shape strides = sdk::row_major_strides(x.shape());
  const auto size = static_cast<int64_t>(size_of(x.dtype));
  const auto element_for = [&](int64_t position) {
    int64_t offset = 0;
    for (size_t i = axes.size(); i-- > 0; position /= axes[i].output) {
      const int64_t source = axes[i].source(mode, position % axes[i].output);
      if (source < 0) {
        return static_cast<const std::byte*>(call.input(pad.fill()).data);
      }
      offset += (axes[i].first + source) * strides[i];
    }
    return static_cast<const std::byte*>(x.data) + offset * size;
  };
  auto* out = static_cast<std::byte*>(call.output().data);
  Pacer().for_each(call.output().size(),
                   [&](int64_t position) { out = std::copy_n(element_for(position), size, out); });
}

}  // namespace

Ops pad_ops() {
  return {{.name = op_name(OpKind::kPad),
           .inputs = 3,
           .attributes = "mode",
           .shape_inputs = input_mask(1),
           .infer = infer_pad,
           .run = run_pad}};
}

}  // namespace hexrun::base
