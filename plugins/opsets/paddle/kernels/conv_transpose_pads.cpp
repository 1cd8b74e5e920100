// Turns a transposed convolution's `output_size` or `output_padding` into the pads that `base`
// takes.
#include "hexrun/base/window.hpp"
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

using sdk::Call;
using sdk::Inputs;
using sdk::Types;

/// From a transposed convolution's pads, input extents, filter extents and `output_size`: the pads
/// that also give it its extra rows and columns.
void run_transposed_pads(Node node, Call call) {
  const Shape inputs = call.inputs().extents(1);
  const Shape wanted = call.inputs().extents(3);
  const Shape extra = node.ints("output_padding", {});
  Shape pads = call.inputs().extents(0);
  const size_t count = inputs.size();
  require(count > 0 && pads.size() == 2 * count && call.input(2).size() == std::ssize(inputs),
          "the paddings ", pads, " and the filter's kernel ", call.inputs().extents(2),
          " must cover the input's ", count, " spatial axes");
  require((wanted.empty() || wanted.size() == count) && (extra.empty() || extra.size() == count),
          "attributes 'output_size' and 'output_padding' must each be empty or have ", count,
          " values, but are ", wanted, " and ", extra);
  require(std::ranges::min(pads) >= 0 && std::ranges::max(pads) <= INT32_MAX,
          "attribute 'paddings' must hold values from 0 to ", INT32_MAX, ", but is ", pads);
  const Shape sizes = call.inputs().extents(2);
  require(all_known(inputs) && all_known(sizes), "the input's size ", inputs,
          " and the kernel's size ", sizes, " must be known");
  check_result_size(HXR_U8, inputs);
  const base::Window window = base::window_of(node, sizes);
  for (size_t i = 0; i < count; ++i) {
    const base::WindowAxis& axis = window[i];

    const int64_t least = (inputs[i] - 1) * axis.stride + axis.span() - pads[i] - pads[count + i];
    if (!wanted.empty()) {
      require(wanted[i] >= least && wanted[i] < least + axis.stride,
              "attribute 'output_size' must be from ", least, " to ", least + axis.stride - 1,
              " on axis ", i, ", but is ", wanted);
      pads[count + i] -= wanted[i] - least;
    } else if (!extra.empty()) {
      require(extra[i] >= 0 && extra[i] < std::max(axis.stride, axis.dilation),
              "attribute 'output_padding' must be from 0 to ",
              std::max(axis.stride, axis.dilation) - 1, " on axis ", i,
              ", which is less than the stride or the dilation, but is ", extra);
      pads[count + i] -= extra[i];
    }
  }
  std::ranges::copy(pads, call.output().elements<int64_t>().begin());
}

}  // namespace

Ops conv_transpose_pads_kernels() {
  return {
      {.name = "transposed_pads",
       .inputs = 4,
       .attributes = "strides dilations output_padding",
       .infer =
           [](Node /*node*/, Inputs inputs) {
             return Types{{HXR_I64, inputs[0].copy_shape()}};
           },
       .run = run_transposed_pads},
  };
}

}  // namespace hexrun::paddle
