#include "lib/deployment/signature.hpp"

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

}  // namespace hexrun::deploy
