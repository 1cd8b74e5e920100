#include "operands.hpp"

namespace hexrun::onnx {

Shape integers_of(const TensorView& operand, std::string_view what) {
  require(!is_float(operand.dtype), "input '", what, "' must hold integers, but is ", operand);
  return operand.to_vector<int64_t>();
}

Shape per_axis(Value constant, std::string_view what) {
  require(constant.type().size() <= HXR_MAX_RANK, "input '", what, "' must have at most ",
          HXR_MAX_RANK, " entries, but is ", constant.type());
  return integers_of(constant.load(), what);
}

std::optional<Shape> given_axes(Node node, size_t index) {
  if (const Value axes = node.input(index)) {
    require(axes.dtype() == HXR_I64 || axes.dtype() == HXR_I32,
            "input 'axes' must be i64 or i32, but is ", axes.type());
    return per_axis(axes, "axes");
  }
  return node.has("axes") ? std::optional(node.ints("axes", {})) : std::nullopt;
}

Shape distinct_axes(const Shape& axes, int64_t rank) {
  Shape distinct;
  for (const int64_t axis : normalize_axes(axes, rank)) {
    if (std::ranges::count(distinct, axis) == 0) {
      distinct.push_back(axis);
    }
  }
  return distinct;
}

int64_t axis_of(Node node, int64_t fallback) {
  const int64_t axis = node.integer("axis", fallback);
  const int64_t rank = node.input(0).rank();
  require(rank == 0 || (axis >= -rank && axis < rank), "attribute 'axis' must be from ", -rank,
          " to ", rank - 1, ", but is ", axis);
  return sdk::normalize_axis(axis, rank);
}

std::string_view choice_of(Node node, std::string_view attribute,
                           std::initializer_list<std::string_view> names) {
  const std::string_view given = node.string(attribute, *names.begin());
  supported_if(std::ranges::count(names, given) > 0, "attribute '", attribute, "' must be one of ",
               join(names), ", but is '", given, "'");
  return given;
}

Op formula(const char* name, int32_t since, const char* attributes, Formula function) {
  return {.name = name,
          .since = since,
          .attributes = attributes,
          .lower = [=](Node node, Builder builder) {
            return Values{function(node, {builder, node.input(0)})};
          }};
}

std::pair<Term, Term> p_norm(Builder builder, Value x, const Shape& axes, double power) {
  const Values both = builder.node({"p_norm", {x}, {{"axes", axes}, {"power", power}}, 2});
  return {{builder, both[0]}, {builder, both[1]}};
}

}  // namespace hexrun::onnx
