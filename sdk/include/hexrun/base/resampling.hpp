// Which inputs the `base` operator `resize` blends for each output, for its definition and for
// backends. The operator is separable, so this describes one axis.
#pragma once

#include <cmath>

#include "hexrun/sdk/graph.hpp"

namespace hexrun::base {

struct ResizeAxis {
  static ResizeAxis to_size(int64_t input, int64_t output) {
    require(output == 0 || (output > 0 && input > 0), "the operator cannot resize an axis of ",
            input, " to ", output);
    return {input, output, static_cast<double>(output) / static_cast<double>(input)};
  }

  static ResizeAxis by_scale(int64_t input, float scale) {
    const float extent = std::floor(static_cast<float>(input) * scale);
    require(scale > 0 && extent <= static_cast<float>(kMaxElements), "a scale is out of range");
    return {input, static_cast<int64_t>(extent), scale};
  }

  int64_t input;
  int64_t output;
  double scale;
  double start = 0;  ///< The part of the input to resample, as fractions.
  double end = 1;
};

/// Gives all the axes the least or the greatest of their scales.
inline void keep_aspect_ratio(std::vector<ResizeAxis>& axes, bool not_larger) {
  const auto [least, greatest] = std::ranges::minmax(axes, {}, &ResizeAxis::scale);
  const double scale = not_larger ? least.scale : greatest.scale;
  for (ResizeAxis& axis : axes) {
    const double extent = std::round(scale * static_cast<double>(axis.input));
    require(extent <= static_cast<double>(kMaxElements),
            "the sizes have no aspect ratio to keep: an axis is empty or too long");
    axis = {axis.input, static_cast<int64_t>(extent), scale};
  }
}

enum class ResizeFit : uint8_t { kStretch, kNotLarger, kNotSmaller };

inline ResizeFit fit_of(sdk::Node node) {
  return node.has("fit") ? node.choice<ResizeFit>("fit", {"stretch", "not_larger", "not_smaller"})
                         : ResizeFit::kStretch;
}

/// One for each of the node's `axes`. `region` is its third input, or has no elements.
inline std::vector<ResizeAxis> resize_axes(sdk::Node node, Dims shape, const TensorView& target,
                                           const TensorView& region = {}) {
  std::vector<ResizeAxis> axes;
  for (const int64_t axis : node.ints("axes")) {
    axes.push_back(
        target.dtype == HXR_I64
            ? ResizeAxis::to_size(shape[axis], target.elements<const int64_t>()[axes.size()])
            : ResizeAxis::by_scale(shape[axis], target.elements<const float>()[axes.size()]));
  }
  if (fit_of(node) != ResizeFit::kStretch && !axes.empty()) {
    keep_aspect_ratio(axes, fit_of(node) == ResizeFit::kNotLarger);
  }
  for (size_t i = 0; region.data != nullptr && i < axes.size(); ++i) {
    axes[i].start = region.elements<const float>()[i];
    axes[i].end = region.elements<const float>()[axes.size() + i];
  }
  return axes;
}

class Resampling {
 public:
  struct Tap {
    int64_t index;
    double weight;
  };

  /// The operator's attributes.
  struct Settings {
    std::string_view mode;
    std::string_view coordinates;
    std::string_view rounding = "floor";
    double cubic_a = 0;
    bool antialias = false;
    bool exclude_outside = false;
  };

  explicit Resampling(const Settings& settings)
      : coordinates_(choose(kCoordinates, "coordinates", settings.coordinates).locate),
        rounding_(choose(kRoundings, "rounding", settings.rounding).round),
        radius_(choose(kModes, "mode", settings.mode).radius),
        cubic_a_(settings.cubic_a),
        antialias_(settings.antialias),
        exclude_outside_(settings.exclude_outside) {}

  explicit Resampling(sdk::Node node)
      : Resampling({node.string("mode"), node.string("coordinates"), node.string("rounding"),
                    node.real("cubic_a"), node.flag("antialias"), node.flag("exclude_outside")}) {}

  bool is_nearest() const { return radius_ == 0; }

  /// The weights sum to 1, and none is 0, so an infinity does not spread to where it has no weight.
  /// There are none where a region reaches beyond the input. With antialiasing, there may be
  /// several for each element of the input.
  template <class List = std::vector<Tap>>
  List taps(const ResizeAxis& axis, int64_t output) const {
    const double centre = locate(axis, output);
    const auto limit = static_cast<double>(axis.input - 1);
    if (coordinates_ == within_region && !(centre >= 0 && centre <= limit)) {
      return {};
    }
    if (is_nearest()) {
      return {{static_cast<int64_t>(std::clamp(rounding_(centre, axis.scale), 0.0, limit)), 1}};
    }
    const double stretch = antialias_ ? std::max(1 / axis.scale, 1.0) : 1;
    const auto last = static_cast<int64_t>(std::floor(centre + radius_ * stretch));
    List taps;
    double sum = 0;
    for (auto i = static_cast<int64_t>(std::ceil(centre - radius_ * stretch)); i <= last; ++i) {
      const double weight = filter(std::abs(static_cast<double>(i) - centre) / stretch);
      if (weight != 0 && !(exclude_outside_ && (i < 0 || i >= axis.input))) {
        taps.push_back({std::clamp<int64_t>(i, 0, axis.input - 1), weight});
        sum += weight;
      }
    }
    for (Tap& tap : taps) {
      tap.weight /= sum;
    }
    return taps;
  }

 private:
  struct Extents {
    double input;
    double output;
    double scale;
    double start;
    double end;
  };

  struct Coordinates {
    std::string_view name;
    double (*locate)(double output, Extents);
  };

  struct Rounding {
    std::string_view name;
    double (*round)(double index, double scale);
  };

  struct Mode {
    std::string_view name;
    double radius;
  };

  template <class Row, size_t Size>
  static const Row& choose(const std::array<Row, Size>& table, std::string_view attribute,
                           std::string_view name) {
    const auto found = std::ranges::find(table, name, &Row::name);
    supported_if(found != table.end(), "the ", attribute, " '", name, "' is not implemented");
    return *found;
  }

  static double half_pixel(double x, Extents axis) { return (x + 0.5) / axis.scale - 0.5; }

  static double within_region(double x, Extents axis) {
    const double way = axis.output > 1 ? x / (axis.output - 1) : 0.5;
    return (axis.start + way * (axis.end - axis.start)) * (axis.input - 1);
  }

  static constexpr std::array<Coordinates, 8> kCoordinates{{
      {"tf_crop_and_resize", within_region},
      {"asymmetric", [](double x, Extents axis) { return x / axis.scale; }},
      {"half_pixel", half_pixel},
      {"tf_half_pixel_for_nn",
       [](double x, Extents axis) { return axis.scale == 1 ? x : (x + 0.5) / axis.scale; }},
      {"pytorch_half_pixel",
       [](double x, Extents axis) { return axis.output > 1 ? half_pixel(x, axis) : 0; }},
      {"paddle_half_pixel",
       [](double x, Extents axis) { return axis.output > 1 ? half_pixel(x, axis) : -0.5; }},
      {"half_pixel_symmetric",
       [](double x, Extents axis) {
         return half_pixel(x, axis) + (axis.input - axis.output / axis.scale) / 2;
       }},
      {"align_corners",
       [](double x, Extents axis) {
         return axis.output > 1 ? x * (axis.input - 1) / (axis.output - 1) : 0;
       }},
  }};

  static constexpr std::array<Rounding, 5> kRoundings{{
      {"floor_or_ceil_if_shrinking",
       [](double x, double scale) { return scale < 1 ? std::ceil(x) : std::floor(x); }},
      {"floor", [](double x, double) { return std::floor(x); }},
      {"ceil", [](double x, double) { return std::ceil(x); }},
      {"round_prefer_floor", [](double x, double) { return std::ceil(x - 0.5); }},
      {"round_prefer_ceil", [](double x, double) { return std::floor(x + 0.5); }},
  }};

  static constexpr std::array<Mode, 3> kModes{{{"nearest", 0}, {"linear", 1}, {"cubic", 2}}};

  /// A scale such as 1.2 has no exact binary form, so an index that is meant to be whole or a half
  /// may miss by a little. One that is within the precision of a float is taken as meant.
  double locate(const ResizeAxis& axis, int64_t output) const {
    const Extents extents{static_cast<double>(axis.input), static_cast<double>(axis.output),
                          axis.scale, axis.start, axis.end};
    const double exact = coordinates_(static_cast<double>(output), extents);
    const double half = std::round(exact * 2) / 2;
    return std::abs(exact - half) <= (std::abs(exact) + 0.5) * 0x1p-23 ? half : exact;
  }

  double filter(double distance) const {
    if (radius_ == 1) {
      return std::max(1 - distance, 0.0);
    }
    if (distance < 1) {
      return ((cubic_a_ + 2) * distance - (cubic_a_ + 3)) * distance * distance + 1;
    }
    return distance < 2 ? cubic_a_ * (distance - 1) * (distance - 2) * (distance - 2) : 0;
  }

  double (*coordinates_)(double, Extents);
  double (*rounding_)(double, double);
  double radius_;
  double cubic_a_;
  bool antialias_;
  bool exclude_outside_;
};

}  // namespace hexrun::base
