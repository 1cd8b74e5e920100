// Conv, ConvTranspose, MaxPool, AveragePool and LpPool. ONNX's ways to give padding (pads,
// auto_pad, output_shape and output_padding) all become one operand of the `base` node.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

enum class AutoPad : uint8_t { kExplicit, kValid, kSameUpper, kSameLower };

AutoPad auto_pad_of(Node node) {
  constexpr std::array<std::string_view, 4> kNames{"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"};
  const std::string_view name = node.string("auto_pad", "");
  const auto* found = std::ranges::find(kNames, name.empty() ? kNames[0] : name);
  require(found != kNames.end(), "attribute 'auto_pad' must be one of ", join(kNames), ", but is '",
          name, "'");
  return static_cast<AutoPad>(found - kNames.begin());
}

/// The kernel size, strides, dilations and padding of a convolution or a pooling.
struct WindowAttributes {
  WindowAttributes(Node node, Shape sizes)
      : window(std::move(sizes)),
        strides(node.ints("strides", Shape(window.size(), 1))),
        dilations(node.ints("dilations", Shape(window.size(), 1))),
        auto_pad(auto_pad_of(node)),
        pads(auto_pad == AutoPad::kExplicit ? node.ints("pads", Shape(2 * window.size()))
                                            : Shape(2 * window.size())),
        rounds_up(node.flag("ceil_mode") && auto_pad == AutoPad::kExplicit) {}

  bool is_same() const {
    return auto_pad == AutoPad::kSameUpper || auto_pad == AutoPad::kSameLower;
  }

  sdk::Attributes attributes(const sdk::Attributes& more) const {
    sdk::Attributes all{{"strides", strides}, {"dilations", dilations}};
    all.insert(all.end(), more.begin(), more.end());
    return all;
  }

  Value pads_for(Builder builder, Value x) const {
    if (!is_same()) {
      return builder.ints(pads);
    }
    return builder.op(
        "same_pads", {x},
        attributes({{"window", window}, {"odd_first", auto_pad == AutoPad::kSameLower}}));
  }

  /// Whether the first window may hang over the padded input's end by less than a stride. ONNX
  /// Runtime and Paddle keep such a window, since they round the count toward zero.
  bool may_overhang(Value x) const {
    const size_t rank = window.size();
    const bool is_whole = x.shape().size() == rank + 2 && strides.size() == rank &&
                          dilations.size() == rank && pads.size() == 2 * rank;
    for (size_t i = 0; i < rank && is_whole && !is_same() && !rounds_up; ++i) {
      const auto real = [i](const Shape& list, size_t from = 0) {
        return static_cast<double>(list[from + i]);
      };
      const double least = (real(window) - 1) * real(dilations) + 1 - real(pads) - real(pads, rank);
      const int64_t extent = x.shape()[i + 2];
      if (strides[i] > 1 && static_cast<double>(is_known(extent) ? extent : 1) < least) {
        return true;
      }
    }
    return false;
  }

  /// Returns the pads, enlarged at the ends where the first window overhangs.
  Value covering_pads(Builder builder, Value x) const {
    const Value given = pads_for(builder, x);
    return may_overhang(x)
               ? builder.op("covering_pads", {x, given}, attributes({{"window", window}}))
               : given;
  }

  Shape window;
  Shape strides;
  Shape dilations;
  AutoPad auto_pad;
  Shape pads;
  bool rounds_up;  ///< With auto_pad, ONNX's formulas give the same extents in either mode.
};

WindowAttributes convolution_geometry(Node node, Dims weights) {
  require(weights.size() >= 3, "the weights must be [filters, channels, kernel...], but are ",
          weights);
  const Shape sizes(weights.begin() + 2, weights.end());
  const Shape declared = node.ints("kernel_shape", sizes);
  require(declared == sizes || (declared.size() == sizes.size() && !all_known(sizes)),
          "attribute 'kernel_shape' must match the weights ", weights, ", but is ", declared);
  return {node, declared};
}

/// Computes what `same_pads` would give, for weights whose kernel size is not known at load.
Value same_pads_for(const WindowAttributes& geometry, const Term& x, const Term& weights) {
  require(x.rank() == weights.rank(), "the input ", x.shape(), " and the weights ", weights.shape(),
          " must have the same rank");
  const Term extents = x.extents(2, x.rank());
  const Term strides = x.list(geometry.strides);
  const Term span = (weights.extents(2, x.rank()) - 1) * x.list(geometry.dilations) + 1;
  const Term total = (span - 1 - (extents - 1).with("mod", strides)).with("max", 0);
  const Term before = (geometry.auto_pad == AutoPad::kSameLower ? total + 1 : total) / 2;
  return before.joined({total - before});
}

Values lower_conv(Node node, Builder builder) {
  return {convolve(node, builder, node.input(0), node.input(1), node.input(2))};
}

/// Returns the pads that crop a transposed convolution to a given output size, split between the
/// ends of each axis. An output that is larger than the uncropped one grows at its end.
Value cropping_pads(Node node, Builder builder, const WindowAttributes& geometry,
                    Value output_padding) {
  const auto op = [&](const char* name, Value a, Value b) { return builder.op(name, {a, b}); };
  const Value one = builder.ints({1});
  const Value strides = builder.ints(geometry.strides);
  const auto spatial = [&](Value x) {
    return slice(builder, builder.op("shape", {x}), 0, 2, x.rank());
  };
  const Value reach =
      op("mul", op("sub", spatial(node.input(1)), one), builder.ints(geometry.dilations));
  Value total = op("sub", op("add", op("add", reach, one), output_padding), strides);
  if (node.has("output_shape")) {
    // Some exporters also list the batch and the channels.
    const Dims wanted = node.ints("output_shape");
    const Dims extents = wanted.last(std::min(wanted.size(), geometry.window.size()));
    require(extents.size() == geometry.window.size(),
            "attribute 'output_shape' must have a size for each of ", geometry.window.size(),
            " spatial axes, but is ", wanted);
    const Value strided = op("mul", spatial(node.input(0)), strides);
    total = op("add", total, op("sub", strided, builder.ints({extents.begin(), extents.end()})));
  }
  const Value cropped = op("max", total, builder.ints({0}));
  const Value half = op("div", cropped, builder.ints({2}));
  const Value before = geometry.auto_pad == AutoPad::kSameUpper ? half : op("sub", cropped, half);
  return builder.op("concat", {before, op("sub", total, before)}, {{"axis", 0}});
}

/// `base` has no output padding, so it is subtracted from the trailing pads, which may become
/// negative.
Values lower_conv_transpose(Node node, Builder builder) {
  const WindowAttributes geometry = convolution_geometry(node, node.input(1).shape());
  const size_t rank = geometry.window.size();
  Shape extra = node.ints("output_padding", Shape(rank));
  require(extra.size() == rank && std::ranges::min(extra) >= 0,
          "attribute 'output_padding' must be ", rank, " numbers that are not negative, but is ",
          extra);
  require(geometry.pads.size() == 2 * rank && std::ranges::min(geometry.pads) >= 0,
          "attribute 'pads' must be ", 2 * rank, " numbers that are not negative, but is ",
          geometry.pads);
  const Value pads = geometry.is_same() || node.has("output_shape")
                         ? cropping_pads(node, builder, geometry, builder.ints(extra))
                         : builder.ints(geometry.pads);
  extra.insert(extra.begin(), rank, 0);
  return {builder.op(
      "conv_transpose",
      {node.input(0), node.input(1), builder.op("sub", {pads, builder.ints(extra)}), node.input(2)},
      geometry.attributes({{"groups", node.integer("group", 1)}}))};
}

/// A window that hangs over the input is kept by `keep_partial`, or with `pads_overhang` by pads.
Term pool(Node node, Builder builder, Value x, const char* target, sdk::Attributes attributes,
          bool pads_overhang) {
  const Dims sizes = node.ints("kernel_shape");
  const WindowAttributes geometry(node, {sizes.begin(), sizes.end()});
  attributes.emplace_back("window", sizes);
  attributes.emplace_back("ceil_mode", geometry.rounds_up);
  if (!pads_overhang && geometry.may_overhang(x)) {
    attributes.emplace_back("keep_partial", true);
  }
  const Value pads =
      pads_overhang ? geometry.covering_pads(builder, x) : geometry.pads_for(builder, x);
  return Term(builder, x).with(target, pads, geometry.attributes(attributes));
}

/// Converts flat indices to column-major order within each channel, for `storage_order`.
Term in_column_order(const Term& indices, const Term& x) {
  Term rest = indices;
  Term renumbered = indices.number(0);
  Term area = indices.number(1);
  for (int64_t axis = x.rank() - 1; axis >= 2; --axis) {
    const Term extent = x.extent(axis);
    renumbered = renumbered * extent + rest.with("mod", extent);
    rest = rest / extent;
    area = area * extent;
  }
  return rest * area + renumbered;
}

Values lower_max_pool(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Term largest = pool(node, builder, x, "max_pool", {}, false);
  if (node.num_outputs() == 1) {
    return {largest};
  }
  const Term indices = pool(node, builder, x, "arg_max_pool", {}, true);
  return {largest, node.flag("storage_order") ? in_column_order(indices, x) : indices};
}

/// Before version 19, ONNX Runtime counts what hangs over as it counts the pads.
Values lower_average_pool(Node node, Builder builder) {
  const bool counts_pads = node.flag("count_include_pad");
  return {pool(node, builder, node.input(0), "average_pool", {{"count_pads", counts_pads}},
               counts_pads && node.version() < 19)};
}

double power_of(Node node) {
  require(node.integer("p", 2) > 0, "attribute 'p' must be positive, but is ",
          node.integer("p", 2));
  return static_cast<double>(node.integer("p", 2));
}

/// Sums each window, as an average times the kernel's size. An average does not count what
/// `ceil_mode` adds, so the input is padded with zeros for that too.
Term window_sums(Node node, Builder builder, const Term& x) {
  const Dims sizes = node.ints("kernel_shape");
  const int64_t rank = std::ssize(sizes);
  const WindowAttributes geometry(node, {sizes.begin(), sizes.end()});
  const Term pads(builder, geometry.covering_pads(builder, x));
  const Term before = pads.sliced(0, 0, rank);
  const Term strides = x.list(geometry.strides);
  const Term after = pads.sliced(0, rank, INT64_MAX) + (strides - 1) * (geometry.rounds_up ? 1 : 0);
  const Term none = x.list({0, 0});
  const Term means =
      x.padded(none.joined({before, none, after}), x.number(0))
          .with("average_pool", x.list(Shape(2 * rank)), geometry.attributes({{"window", sizes}}));
  const Term sums = means * static_cast<double>(count_elements(sizes));
  if (!geometry.rounds_up) {
    return sums;
  }
  const Term starting_inside = (x.extents(2, x.rank()) + before + strides - 1) / strides;
  return {builder,
          builder.op("slice", {sums, x.list(Shape(rank)), starting_inside, x.list(Shape(rank, 1))},
                     {{"axes", range_of_axes(2, x.rank())}})};
}

/// This computes in f64, because a power of an f32 can overflow where the norm does not.
Values lower_lp_pool(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Term powers = x.as(HXR_F64).apply("abs").with("pow", power_of(node));
  return {window_sums(node, builder, powers).with("pow", 1 / power_of(node)).as(x.dtype())};
}

Values lower_global_lp_pool(Node node, Builder builder) {
  const Value x = node.input(0);
  return {p_norm(builder, x, range_of_axes(2, x.rank()), power_of(node)).first};
}

}  // namespace

Term convolve(Node node, Builder builder, Value x, Value weights, Value bias) {
  const WindowAttributes geometry = convolution_geometry(node, weights.shape());
  const Value pads = geometry.is_same() && !all_known(weights.shape().subspan(2))
                         ? same_pads_for(geometry, {builder, x}, {builder, weights})
                         : geometry.pads_for(builder, x);
  return {builder, builder.op("conv", {x, weights, pads, bias},
                              geometry.attributes({{"groups", node.integer("group", 1)}}))};
}

Ops conv_and_pooling_ops() {
  return {
      {.name = "Conv",
       .inputs = {2, 3},
       .attributes = "auto_pad dilations group kernel_shape pads strides",
       .lower = lower_conv},
      {.name = "ConvTranspose",
       .inputs = {2, 3},
       .attributes =
           "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
       .lower = lower_conv_transpose},
      {.name = "MaxPool",
       .outputs = {1, 2},
       .attributes = "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
       .lower = lower_max_pool},
      {.name = "AveragePool",
       .attributes = "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
       .lower = lower_average_pool},
      {.name = "LpPool",
       .since = 2,
       .attributes = "auto_pad ceil_mode dilations kernel_shape p pads strides",
       .lower = lower_lp_pool},
      {.name = "GlobalLpPool", .since = 2, .attributes = "p", .lower = lower_global_lp_pool},
  };
}

}  // namespace hexrun::onnx
