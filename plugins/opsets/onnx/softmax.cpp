// Softmax, LogSoftmax and Hardmax.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

Term log_softmax(const Term& x, int64_t axis) { return x.apply("log_softmax", {{"axis", axis}}); }

Term hardmax(const Term& x, int64_t axis) {
  const Term places = x.positions(axis).unsqueezed(range_of_axes(1, x.rank() - axis));
  return x.apply("arg_max", {{"axis", axis}}).with("equal", places).as(x.dtype());
}

/// Before opset 13, the axis and all later ones are flattened into one.
Term along_axis(const Term& x, int64_t axis, int64_t version,
                Term (*function)(const Term&, int64_t)) {
  if (version >= 13 || axis == x.rank() - 1) {
    return function(x, axis);
  }
  return function(x.apply("flatten", {{"axis", axis}}), 1).reshaped({x.apply("shape")});
}

Op softmax_like(const char* name, Term (*function)(const Term&, int64_t)) {
  return {.name = name, .attributes = "axis", .lower = [=](Node node, Builder builder) {
            const int64_t axis = axis_of(node, node.version() < 13 ? 1 : -1);
            return Values{along_axis({builder, node.input(0)}, axis, node.version(), function)};
          }};
}

}  // namespace

Term softmax(const Term& x, int64_t axis) { return x.apply("softmax", {{"axis", axis}}); }

Ops softmax_ops() {
  return {
      softmax_like("Hardmax", hardmax),
      softmax_like("Softmax", softmax),
      softmax_like("LogSoftmax", log_softmax),
  };
}

}  // namespace hexrun::onnx
