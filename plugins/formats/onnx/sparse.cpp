#include "sparse.hpp"

#include "elements.hpp"

namespace hexrun::onnx {
namespace {

/// Returns the flat, row-major offset of each value. ONNX asks for int64 indices, but ONNX
/// Runtime's converter writes narrower types too.
Shape places_of(const TensorView& indices, int64_t count, const Shape& dims) {
  const bool has_coordinates = indices.rank == 2;
  const Shape extents = has_coordinates ? dims : Shape{count_elements(dims)};
  require(
      !is_float(indices.dtype) &&
          indices.copy_shape() == (has_coordinates ? Shape{count, std::ssize(dims)} : Shape{count}),
      "the indices must be integers of [", count, "] or [", count, ",", dims.size(),
      "] for a tensor of ", dims, ", but are ", indices);
  // The file's bytes may not be aligned.
  Shape aligned((indices.bytes() + 7) / 8);
  std::copy_n(static_cast<const std::byte*>(indices.data), indices.bytes(),
              reinterpret_cast<std::byte*>(aligned.data()));
  const Shape given =
      TensorView(indices.dtype, indices.shape(), aligned.data()).to_vector<int64_t>();

  Shape places(count);
  auto index = given.begin();
  for (int64_t& place : places) {
    for (const int64_t extent : extents) {
      require(*index >= 0 && *index < extent, "the index ", *index, " is out of range for ", dims);
      place = place * extent + *index++;
    }
  }
  return places;
}

}  // namespace

sdk::Value add_sparse(const SparseTensorProto& tensor, const std::string& name,
                      const hxr_source& source, sdk::Builder builder) {
  const Elements values(tensor.values, source);
  require(values.view().rank == 1, "the values must have rank 1, but are ", values.view());
  require(all_known(tensor.dims), "the shape must have no negative dimension, but is ",
          tensor.dims);
  const int64_t count = values.view().size();
  const Shape places =
      count > 0 ? places_of(Elements(tensor.indices, source).view(), count, tensor.dims) : Shape();

  const auto add = [&](const char* op, const sdk::Values& inputs,
                       const sdk::Attributes& attributes = {}, const char* output = "") {
    constexpr int32_t kVersion = 17;
    return builder.node({op, inputs, attributes, 1, "onnx", kVersion, name.c_str(), &output})[0];
  };
  constexpr int64_t kZero = 0;
  const sdk::Value zeros = add("Expand", {builder.constant({values.view().dtype, {}, &kZero}),
                                          builder.ints({count_elements(tensor.dims)})});
  const sdk::Value flat =
      add("ScatterElements", {zeros, builder.ints(places), builder.constant(values.view())});
  return add("Reshape", {flat, builder.ints(tensor.dims)}, {{"allowzero", 1}}, name.c_str());
}

}  // namespace hexrun::onnx
