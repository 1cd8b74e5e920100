// Boxes of fixed sizes around each cell of a feature map.
#include "kernels/box.hpp"
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

/// Half a box's width and height.
using HalfSizes = std::vector<std::pair<float, float>>;

std::vector<float> floats_of(const Slots& slots, std::string_view name) {
  const std::vector<double> values = slots.reals(name);
  return {values.begin(), values.end()};
}

Signature grid_of(const Operands& in, std::string_view boxes_slot, const HalfSizes& sizes) {
  const TensorView map = in.tensor("Input");
  require(map.rank == 4, "its Input must have rank 4, but is ", map);
  require(in.reals("variances").size() == 4, "it needs 4 variances");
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
        box_at(static_cast<float>(x), static_cast<float>(y), size).append_to(boxes);
        variance.append_to(variances);
      }
    }
  }
  run.emit(boxes_slot, shape, boxes);
  run.emit("Variances", shape, variances);
}

HalfSizes anchor_sizes(const Slots& slots) {
  const std::vector<float> stride = floats_of(slots, "stride");
  require(stride.size() == 2, "its stride must have 2 values");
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

/// 1 comes first, and no ratio comes twice.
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
          "it needs as many max_sizes as min_sizes, or none");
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
  require(in.tensor("Image").rank == 4, "its Image must have rank 4, but is ", in.tensor("Image"));
  return grid_of(in, "Boxes", prior_sizes(in));
}

void run_priors(const Run& run) {
  const auto extent = [&](std::string_view slot, size_t axis) {
    return static_cast<float>(run.tensor(slot).dims[axis]);
  };
  const float height = extent("Image", 2);
  const float width = extent("Image", 3);
  const bool has_steps = run.real("step_w", 0) != 0 && run.real("step_h", 0) != 0;
  const float step_x =
      has_steps ? static_cast<float>(run.real("step_w")) : width / extent("Input", 3);
  const float step_y =
      has_steps ? static_cast<float>(run.real("step_h")) : height / extent("Input", 2);
  const auto offset = static_cast<float>(run.real("offset", 0.5));
  const bool clips = run.flag("clip", true);
  emit_grid(run, "Boxes", prior_sizes(run), [&](float x, float y, auto half) {
    x = (x + offset) * step_x;
    y = (y + offset) * step_y;
    const Box box{(x - half.first) / width, (y - half.second) / height, (x + half.first) / width,
                  (y + half.second) / height};
    return clips ? box.clipped(1, 1) : box;
  });
}

}  // namespace

Ops anchor_ops() {
  return {kernel<infer_anchors, run_anchors>("anchor_generator", 0),
          kernel<infer_priors, run_priors>("prior_box", 0)};
}

}  // namespace hexrun::paddle
