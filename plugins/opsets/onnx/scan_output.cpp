// `scan_output`, a helper that the reader adds to give a Scan's outputs their axis and direction.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

/// A loop stacks its results along the first axis, and in its own order.
Values lower_scan_output(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const int64_t axis = axis_of(node, 0);
  Shape order = range_of_axes(0, x.rank());
  std::rotate(order.begin(), order.begin() + 1, order.begin() + axis + 1);
  return {(node.flag("reverse") ? x.apply("flip", {{"axes", 0}}) : x).transposed(order)};
}

}  // namespace

Ops scan_output_ops() {
  return {
      {.name = "scan_output", .attributes = "axis reverse", .lower = lower_scan_output},
  };
}

}  // namespace hexrun::onnx
