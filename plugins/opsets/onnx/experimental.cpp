// Operators of the default domain that the standard has dropped or never had. Converters from Core
// ML, Caffe and Keras wrote them, and ONNX Runtime runs them.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

Term affine(Node node, const Term& x) { return x * node.real("alpha", 1) + node.real("beta", 0); }

Term plain_scale(Node node, const Term& x) { return x * node.real("scale", 1); }

Term scaled_tanh(Node node, const Term& x) {
  return (x * node.real("beta")).apply("tanh") * node.real("alpha");
}

Term parametric_softplus(Node node, const Term& x) {
  return (x * node.real("beta")).apply("softplus") * node.real("alpha");
}

Values lower_image_scaler(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  require(x.rank() == 4, "the input must be [batch, channels, height, width], but is ", x.type());
  if (!node.has("bias")) {
    return {plain_scale(node, x)};
  }
  const std::vector<double> terms(node.floats("bias").begin(), node.floats("bias").end());
  const Term bias = Term(builder, builder.list(terms)).as(x.dtype());
  return {plain_scale(node, x) + bias.reshaped({x.extent(1), x.list({1, 1})})};
}

/// `border` is left, top, right and bottom. A `scale` is the height and the width that are kept,
/// and takes the place of the last two.
Term crop(Node node, const Term& x) {
  const Dims border = node.ints("border");
  const Shape size = node.ints("scale", {});
  require(x.rank() == 4, "the input must be [batch, channels, height, width], but is ", x.type());
  require(border.size() == 4 && std::ranges::min(border) >= 0,
          "attribute 'border' must be four numbers that are not negative, but is ", border);
  require(size.empty() || (size.size() == 2 && std::ranges::min(size) >= 0),
          "attribute 'scale' must be a height and a width that are not negative, but is ", size);
  const Term starts = x.list({border[1], border[0]});
  const Term extents =
      size.empty() ? x.extents(2, 4) - starts - x.list({border[3], border[2]}) : x.list(size);
  const auto along = [&](const Term& part, int64_t axis) {
    const Term start = starts.sliced(0, axis - 2, axis - 1);
    return part.sliced(axis, start, start + extents.sliced(0, axis - 2, axis - 1));
  };
  // A slice would clamp a crop that leaves the image, which this makes an error.
  return along(along(x, 2), 3).reshaped({x.extents(0, 2), extents.with("max", 0)});
}

Term unchanged(Node /*node*/, const Term& x) { return x; }

}  // namespace

Ops experimental_ops() {
  return {
      formula("Affine", 1, "alpha beta", affine),
      formula("Scale", 1, "scale", plain_scale),
      formula("ScaledTanh", 1, "alpha beta", scaled_tanh),
      formula("ParametricSoftplus", 1, "alpha beta", parametric_softplus),
      formula("Crop", 1, "border scale", crop),
      formula("MemcpyFromHost", 1, "", unchanged),
      formula("MemcpyToHost", 1, "", unchanged),
      {.name = "ImageScaler", .attributes = "bias scale", .lower = lower_image_scaler},
  };
}

}  // namespace hexrun::onnx
