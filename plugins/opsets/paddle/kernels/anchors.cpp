// `anchor_generator`, `prior_box` and `density_prior_box`: anchor boxes of fixed sizes around each
// cell of a feature map, as in Faster R-CNN and SSD.
#include "kernels/boxes.hpp"
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

/// Half a box's width and height.
using HalfSizes = std::vector<std::pair<float, float>>;

/// The lengths of these lists multiply to give the boxes of one cell, so each list must be short.
std::vector<float> floats_of(const Slots& slots, std::string_view name) {
  constexpr size_t kLongest = 256;
  const std::vector<double> values = slots.reals(name);
  require(values.size() <= kLongest, "attribute '", name, "' may have at most ", kLongest,
          " values, but has ", values.size());
  return {values.begin(), values.end()};
}

void require_variances(const Slots& slots) {
  const size_t count = slots.reals("variances").size();
  require(count == 4, "attribute 'variances' must have 4 values, but has ", count);
}

Signature grid_of(const Operands& in, std::string_view boxes_slot, const HalfSizes& sizes) {
  const TensorView map = in.tensor("Input");
  require(map.rank == 4, "input 'Input' must have rank 4, but is ", map);
  require_variances(in);
  const Type type(HXR_F32, {map.dims[2], map.dims[3], std::ssize(sizes), 4});
  return {{boxes_slot, type}, {"Variances", type}};
}

/// `box_at(x, y, half_size)` gives one box of a cell.
template <class BoxAt>
void emit_grid(const Run& run, std::string_view boxes_slot, const HalfSizes& sizes,
               const BoxAt& box_at) {
  const Shape shape = grid_of(run, boxes_slot, sizes).at("Variances").shape;
  const Box variance = Box::at(floats_of(run, "variances").data());
  std::vector<float> boxes;
  std::vector<float> variances;
  for (int64_t y = 0; y < shape[0]; ++y) {
    for (int64_t x = 0; x < shape[1]; ++x) {
      for (const auto& size : sizes) {
        append_box(boxes, box_at(static_cast<float>(x), static_cast<float>(y), size));
        append_box(variances, variance);
      }
    }
  }
  run.emit(boxes_slot, shape, boxes);
  run.emit("Variances", shape, variances);
}

HalfSizes anchor_sizes(const Slots& slots) {
  const std::vector<float> stride = floats_of(slots, "stride");
  require(stride.size() == 2, "attribute 'stride' must have 2 values, but has ", stride.size());
  HalfSizes sizes;
  for (const float ratio : floats_of(slots, "aspect_ratios")) {
    const float width = std::round(std::sqrt(stride[0] * stride[1] / ratio));
    for (const float size : floats_of(slots, "anchor_sizes")) {
      sizes.emplace_back((size / stride[0] * width - 1) / 2,
                         (size / stride[1] * std::round(width * ratio) - 1) / 2);
    }
  }
  return sizes;
}

Signature infer_anchors(const Operands& in) { return grid_of(in, "Anchors", anchor_sizes(in)); }

void run_anchors(const Run& run) {
  const std::vector<float> stride = floats_of(run, "stride");
  const auto offset = static_cast<float>(run.real("offset", 0.5));
  emit_grid(run, "Anchors", anchor_sizes(run), [&](float x, float y, auto half) {
    x = x * stride[0] + offset * (stride[0] - 1);
    y = y * stride[1] + offset * (stride[1] - 1);
    return Box{x - half.first, y - half.second, x + half.first, y + half.second};
  });
}

/// Returns the aspect ratios, starting with 1 and without repeats.
std::vector<float> prior_ratios(const Slots& slots) {
  std::vector<float> ratios{1};
  for (const float ratio : floats_of(slots, "aspect_ratios")) {
    if (std::ranges::none_of(ratios,
                             [&](float known) { return std::abs(known - ratio) < 1e-6F; })) {
      ratios.push_back(ratio);
      ratios.insert(ratios.end(), slots.flag("flip", true) ? 1 : 0, 1 / ratio);
    }
  }
  return ratios;
}

HalfSizes prior_sizes(const Slots& slots) {
  const std::vector<float> least = floats_of(slots, "min_sizes");
  const std::vector<float> most = floats_of(slots, "max_sizes");
  require(most.empty() || most.size() == least.size(),
          "attribute 'max_sizes' must be empty or have the ", least.size(),
          " values of 'min_sizes', but has ", most.size());
  HalfSizes sizes;
  for (size_t i = 0; i < least.size(); ++i) {
    const auto first = std::ssize(sizes);
    for (const float ratio : prior_ratios(slots)) {
      sizes.emplace_back(least[i] * std::sqrt(ratio) / 2, least[i] / std::sqrt(ratio) / 2);
    }
    if (!most.empty()) {
      const float half = std::sqrt(least[i] * most[i]) / 2;
      sizes.emplace(
          slots.flag("min_max_aspect_ratios_order") ? sizes.begin() + first + 1 : sizes.end(), half,
          half);
    }
  }
  return sizes;
}

Signature infer_priors(const Operands& in) {
  require(in.tensor("Image").rank == 4, "input 'Image' must have rank 4, but is ",
          in.tensor("Image"));
  return grid_of(in, "Boxes", prior_sizes(in));
}

/// Where the cells of a feature map lie in the picture.
struct Cells {
  explicit Cells(const Run& run)
      : height(run.tensor("Image").dims[2]),
        width(run.tensor("Image").dims[3]),
        offset(run.real("offset", 0.5)) {
    const bool has_steps = run.real("step_w", 0) != 0 && run.real("step_h", 0) != 0;
    step_x = has_steps ? run.real("step_w") : width / run.tensor("Input").dims[3];
    step_y = has_steps ? run.real("step_h") : height / run.tensor("Input").dims[2];
  }

  /// Returns a box in fractions of the picture's size, centred `shift` pixels from the cell's
  /// centre.
  Box around(float x, float y, std::pair<float, float> half,
             std::pair<float, float> shift = {}) const {
    x = (x + offset) * step_x + shift.first;
    y = (y + offset) * step_y + shift.second;
    return {(x - half.first) / width, (y - half.second) / height, (x + half.first) / width,
            (y + half.second) / height};
  }

  float height;
  float width;
  float offset;
  float step_x;
  float step_y;
};

void run_priors(const Run& run) {
  const Cells cells(run);
  const bool clips = run.flag("clip", true);
  emit_grid(run, "Boxes", prior_sizes(run), [&](float x, float y, auto half) {
    return clips ? clip_box(cells.around(x, y, half), 1, 1) : cells.around(x, y, half);
  });
}

/// Each size comes in each ratio, at density x density places in its cell.
Signature infer_dense_priors(const Operands& in) {
  constexpr int64_t kDensest = 1024;
  const TensorView map = in.tensor("Input");
  const Shape densities = in.ints("densities");
  require(map.rank == 4 && in.tensor("Image").rank == 4,
          "inputs 'Input' and 'Image' must have rank 4, but are ", map, " and ",
          in.tensor("Image"));
  require_variances(in);
  require(densities.size() == floats_of(in, "fixed_sizes").size(),
          "attribute 'densities' must have a value for each of the ",
          in.reals("fixed_sizes").size(), " fixed_sizes, but is ", densities);
  Shape shape{map.dims[2], map.dims[3], 0};
  for (const int64_t density : densities) {
    require(density > 0 && density <= kDensest, "attribute 'densities' must hold values from 1 to ",
            kDensest, ", but holds ", density);
    shape[2] += density * density * std::ssize(floats_of(in, "fixed_ratios"));
  }
  check_result_size(HXR_F32, {shape[2], 4});  // An empty map would hide it, once flattened.
  shape = in.flag("flatten_to_2d") ? Shape{count_elements(shape)} : shape;
  shape.push_back(4);
  return {{"Boxes", {HXR_F32, shape}}, {"Variances", {HXR_F32, shape}}};
}

/// The spacing is in whole pixels. Even without `clip`, no corner leaves its side of the picture.
void run_dense_priors(const Run& run) {
  const Cells cells(run);
  const float step = std::trunc((cells.step_x + cells.step_y) / 2);
  const std::vector<float> sizes = floats_of(run, "fixed_sizes");
  std::vector<std::array<std::pair<float, float>, 2>> priors;  // Half sizes, and shifts.
  for (size_t i = 0; i < sizes.size(); ++i) {
    const int64_t density = run.ints("densities")[i];
    const auto shift = [&](int64_t place) {
      return (place + 0.5F) * std::trunc(step / density) - step / 2;
    };
    for (const float ratio : floats_of(run, "fixed_ratios")) {
      for (int64_t place = 0; place < density * density; ++place) {
        priors.push_back({{{sizes[i] * std::sqrt(ratio) / 2, sizes[i] / std::sqrt(ratio) / 2},
                           {shift(place % density), shift(place / density)}}});
      }
    }
  }
  const Dims map = run.tensor("Input").shape();
  const Box variance = Box::at(floats_of(run, "variances").data());
  const bool clips = run.flag("clip", true);
  std::vector<float> boxes;
  std::vector<float> variances;
  for (int64_t cell = 0; cell < map[2] * map[3]; ++cell) {
    const auto [y, x] = std::div(cell, map[3]);
    for (const auto& [half, shift] : priors) {
      const Box box = cells.around(x, y, half, shift);
      const Box inside{std::max(box.x1, 0.0F), std::max(box.y1, 0.0F), std::min(box.x2, 1.0F),
                       std::min(box.y2, 1.0F)};
      append_box(boxes, clips ? clip_box(inside, 1, 1) : inside);
      append_box(variances, variance);
    }
  }
  const Shape shape = infer_dense_priors(run).at("Boxes").shape;
  run.emit("Boxes", shape, boxes);
  run.emit("Variances", shape, variances);
}

}  // namespace

Ops anchors_kernels() {
  return tuned({kernel<infer_anchors, run_anchors>("anchor_generator", 0),
                kernel<infer_priors, run_priors>("prior_box", 0),
                kernel<infer_dense_priors, run_dense_priors>("density_prior_box", 0)});
}

}  // namespace hexrun::paddle
