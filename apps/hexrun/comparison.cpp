#include "comparison.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <map>
#include <ranges>

#include "lib/tensors/array.hpp"

namespace hexrun::cli {
namespace {

Shape position_of(int64_t index, Dims shape) {
  Shape position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    position[axis] = index % shape[axis];
  }
  return position;
}

bool is_close(double got, double wanted, Tolerance tolerance) {
  if (!std::isfinite(got) || !std::isfinite(wanted)) {
    return got == wanted || (std::isnan(got) && std::isnan(wanted));
  }
  return std::abs(got - wanted) <= tolerance.absolute + tolerance.relative * std::abs(wanted);
}

/// NaN and the infinities are left out.
double root_mean_square(const std::vector<double>& values) {
  double sum = 0;
  size_t count = 0;
  for (const double value :
       values | std::views::filter([](double x) { return std::isfinite(x); })) {
    sum += value * value;
    ++count;
  }
  return count > 0 ? std::sqrt(sum / static_cast<double>(count)) : 0;
}

}  // namespace

std::string difference(const TensorView& got, const TensorView& wanted, Tolerance tolerance) {
  if (got.dtype != wanted.dtype || !std::ranges::equal(got.shape(), wanted.shape())) {
    return text("the tensor is ", got, ", but ", wanted, " is expected");
  }
  const std::vector<double> found = to_doubles(got);
  const std::vector<double> expected = to_doubles(wanted);
  const size_t size = size_of(got.dtype);
  const auto same_bytes = [&](size_t i) {  // A double cannot tell all 64-bit integers apart.
    return std::memcmp(static_cast<const char*>(got.data) + i * size,
                       static_cast<const char*>(wanted.data) + i * size, size) == 0;
  };
  std::vector<int64_t> misses;
  for (int64_t i = 0; i < got.size(); ++i) {
    if (!(is_float(got.dtype) ? is_close(found[i], expected[i], tolerance) : same_bytes(i))) {
      misses.push_back(i);
    }
  }
  if (misses.empty()) {
    return "";
  }
  return fmt::format("{} of {} values differ; at {} the value is {:.9g}, but {:.9g} is expected",
                     misses.size(), found.size(), text(position_of(misses[0], got.shape())),
                     found[misses[0]], expected[misses[0]]);
}

ErrorBound::ErrorBound(const std::string& precision, const Json& placement,
                       std::optional<double> given) {
  static const std::map<std::string, double> tolerances{
      {"fp32", 1e-4}, {"int16", 0.01}, {"fp16", 0.03}, {"int8", 0.12}};
  double loosest = tolerances.at(precision.empty() ? "fp32" : precision);
  for (const Json& row : placement) {
    loosest = std::max(loosest, tolerances.at(row["best_precision"]));
  }
  is_by_norm = loosest > tolerances.at("fp32");
  tolerance = given.value_or(loosest);
}

std::string divergence(const TensorView& got, const TensorView& wanted, ErrorBound bound,
                       double min_scale) {
  const std::vector<double> expected = to_doubles(wanted);
  const double scale = std::max(root_mean_square(expected), min_scale);
  if (!bound.is_by_norm) {
    return difference(got, wanted, {bound.tolerance, bound.tolerance * scale});
  }
  if (std::string found = difference(got, wanted, {0, INFINITY}); !found.empty()) {
    return found;
  }
  std::vector<double> errors = to_doubles(got);
  std::ranges::transform(errors, expected, errors.begin(), std::minus());
  const double error = root_mean_square(errors);
  const bool is_close = error <= bound.tolerance * scale;
  return is_close ? "" : fmt::format("the errors' norm is {:.3g} of the values'", error / scale);
}

}  // namespace hexrun::cli
