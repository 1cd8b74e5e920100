// Which inputs the `base` operator `resize` blends for each output, for its definition and for
// backends. The operator is separable, so this describes one axis.
#pragma once

#include <cmath>

#include "hexrun/sdk/graph.hpp"

namespace hexrun::base {

struct ResizeAxis {
  /// `target` is the operator's second input, and `index` this axis's place in it.
  ResizeAxis(int64_t input_extent, const TensorView& target, size_t index) : input(input_extent) {
    if (target.dtype == HXR_I64) {
      output = target.elements<const int64_t>()[index];
      scale = static_cast<double>(output) / static_cast<double>(input);
    } else {
      const float factor = target.elements<const float>()[index];
      const float extent = std::floor(static_cast<float>(input) * factor);
      require(factor > 0 && extent <= static_cast<float>(kMaxElements), "a scale is out of range");
      output = static_cast<int64_t>(extent);
      scale = factor;
    }
    require(output == 0 || (output > 0 && input > 0), "it cannot resize ", input, " to ", output);
  }

  int64_t input;
  int64_t output;
  double scale;
};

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

  int64_t nearest(const ResizeAxis& axis, int64_t output) const {
    const double index = rounding_(locate(axis, output));
    return static_cast<int64_t>(std::clamp(index, 0.0, static_cast<double>(axis.input - 1)));
  }

  /// The weights sum to 1, and none is 0, so an infinity does not spread to where it has no weight.
  std::vector<Tap> taps(const ResizeAxis& axis, int64_t output) const {
    if (is_nearest()) {
      return {{nearest(axis, output), 1}};
    }
    const double centre = locate(axis, output);
    const double stretch = antialias_ ? std::max(1 / axis.scale, 1.0) : 1;
    const auto last = static_cast<int64_t>(std::floor(centre + radius_ * stretch));
    std::vector<Tap> taps;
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
  };

  struct Coordinates {
    std::string_view name;
    double (*locate)(double output, Extents);
  };

  struct Rounding {
    std::string_view name;
    double (*round)(double);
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

  static constexpr std::array<Coordinates, 6> kCoordinates{{
      {"asymmetric", [](double x, Extents axis) { return x / axis.scale; }},
      {"half_pixel", half_pixel},
      {"tf_half_pixel_for_nn", [](double x, Extents axis) { return (x + 0.5) / axis.scale; }},
      {"pytorch_half_pixel",
       [](double x, Extents axis) { return axis.output > 1 ? half_pixel(x, axis) : 0; }},
      {"half_pixel_symmetric",
       [](double x, Extents axis) {
         return half_pixel(x, axis) + (axis.input - axis.output / axis.scale) / 2;
       }},
      {"align_corners",
       [](double x, Extents axis) {
         return axis.output > 1 ? x * (axis.input - 1) / (axis.output - 1) : 0;
       }},
  }};

  static constexpr std::array<Rounding, 4> kRoundings{{
      {"floor", [](double x) { return std::floor(x); }},
      {"ceil", [](double x) { return std::ceil(x); }},
      {"round_prefer_floor", [](double x) { return std::ceil(x - 0.5); }},
      {"round_prefer_ceil", [](double x) { return std::floor(x + 0.5); }},
  }};

  static constexpr std::array<Mode, 3> kModes{{{"nearest", 0}, {"linear", 1}, {"cubic", 2}}};

  /// A scale such as 1.2 has no exact binary form, so an index that is meant to be whole or a half
  /// may miss by a little. One that is within the precision of a float is taken as meant.
  double locate(const ResizeAxis& axis, int64_t output) const {
    const Extents extents{static_cast<double>(axis.input), static_cast<double>(axis.output),
                          axis.scale};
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
  double (*rounding_)(double);
  double radius_;
  double cubic_a_;
  bool antialias_;
  bool exclude_outside_;
};

}  // namespace hexrun::base
