#include "lib/deployment/signature.hpp"

#include <deque>

namespace hexrun::deploy {

TensorView Signature::type() const {
  TensorView view = shape ? TensorView(dtype, *shape) : TensorView();
  view.dtype = dtype;
  return view;
}

Signature signature_of(const Port& port) {
  const TensorView& type = port.tensor;
  return {std::string(port.name), type.dtype,
          type.has_rank() ? std::optional(type.copy_shape()) : std::nullopt};
}

std::vector<Signature> signatures_of(const Json& rows) {
  std::vector<Signature> signatures;
  for (const Json& row : rows) {
    const auto* type = std::ranges::find_if(
        kDTypes, [&](const DTypeInfo& info) { return row["dtype"] == std::string(info.name); });
    const auto dtype = static_cast<hxr_dtype>(type != kDTypes.end() ? type - kDTypes.data() : 0);
    Signature& added = signatures.emplace_back(row["name"], dtype);
    if (row["shape"].is_array()) {
      added.shape.emplace();
      for (const Json& extent : row["shape"]) {
        added.shape->push_back(extent.is_null() ? HXR_UNKNOWN : extent.get<int64_t>());
      }
    }
  }
  return signatures;
}

std::vector<Shape> complete_shapes(const Model& model, const std::map<std::string, Shape>& given) {
  std::vector<Shape> shapes;
  for (const Port& input : model.inputs()) {
    std::ranges::replace(shapes.emplace_back(input.tensor.copy_shape()), HXR_UNKNOWN, 1);
  }
  for (const auto& [name, shape] : given) {
    shapes[model.find_input(name)] = shape;
  }
  return shapes;
}

std::string compile_at_shapes(const Model& model, const SessionOptions& options,
                              const std::vector<std::map<std::string, Shape>>& sets,
                              const std::string& path) {
  const std::vector<Port> inputs = model.inputs();
  std::deque<Shape> extents;
  std::vector<std::vector<TensorView>> types;
  for (const auto& named : sets) {
    std::vector<TensorView>& set = types.emplace_back();
    for (const Shape& shape : complete_shapes(model, named)) {
      set.emplace_back(inputs[set.size()].tensor.dtype, extents.emplace_back(shape));
    }
  }
  return compile(model, options, types, path);
}

}  // namespace hexrun::deploy
