// Kernels on regions of interest (RoIs): the max pooling of `roi_pool`,
// `roi_perspective_transform`, and the image that each box belongs to.
#include "common/table.hpp"
#include "hexrun/base/slice.hpp"
#include "kernels/boxes.hpp"
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

/// Returns the index of the image that each RoI belongs to.
Shape images_of(const Run& run, int64_t images) {
  const int64_t count = run.tensor("ROIs").dims[0];
  const bool is_one_image = images == 1 && !run.has("RoisNum") && run.lod("ROIs").empty();
  const Shape offsets = is_one_image ? Shape{0, count} : run.sequences("ROIs", "RoisNum");
  require(std::ssize(offsets) - 1 == images, "input 'ROIs' has boxes for ", offsets.size() - 1,
          " images, but 'X' has ", images);
  Shape owners;
  for (int64_t image = 0; image < images; ++image) {
    owners.resize(offsets[image + 1], image);
  }
  return owners;
}

Signature infer_images(const Operands& in) {
  require(in.tensor("Images").size() != 0, "input 'X' must have a batch axis, but is a scalar");
  return {{"Out", {HXR_I64, {in.expect("ROIs", in.tensor("ROIs").dtype, {kAny, 4}).dims[0]}}}};
}

void run_images(const Run& run) {
  const Shape owners = images_of(run, run.tensor("Images").elements<const int64_t>()[0]);
  run.emit("Out", {std::ssize(owners)}, owners);
}

Signature infer_maxima(const Operands& in) {
  const int64_t count = in.expect("ROIs", HXR_F32, {kAny, 4}).dims[0];
  const int64_t channels = in.expect("X", HXR_F32, {kAny, kAny, kAny, kAny}).dims[1];
  in.expect("Images", HXR_I64, {count});
  const Shape sizes = in.ints("sizes");
  require(sizes.size() == 2 && std::ranges::min(sizes) > 0,
          "attributes 'pooled_height' and 'pooled_width' must be positive, but are ", sizes);
  return {{"Out", {HXR_F32, {count, channels, sizes[0], sizes[1]}}}};
}

/// Returns the first pixel and the end of each of a box's equal bins along one axis, rounded
/// outwards.
std::vector<std::pair<int64_t, int64_t>> bins_of(float from, float to, int64_t count,
                                                 int64_t extent) {
  const float first = std::round(from);
  const float width = std::max(std::round(to) - first + 1, 1.0F) / count;
  const auto pixel = [&](float place) {
    return std::clamp<int64_t>(convert<int64_t>(first + place), 0, extent);
  };
  std::vector<std::pair<int64_t, int64_t>> bins;
  for (int64_t i = 0; i < count; ++i) {
    bins.emplace_back(pixel(std::floor(i * width)), pixel(std::ceil((i + 1) * width)));
  }
  return bins;
}

/// RoI max pooling (Girshick, "Fast R-CNN", 2015): the largest pixel of each bin, or 0 if it has
/// none.
void run_maxima(const Run& run) {
  const Shape shape = infer_maxima(run).at("Out").shape;
  const Dims whole = run.tensor("X").shape();
  const Shape images = run.integers("Images");
  const auto scale = static_cast<float>(run.real("scale"));
  base::Table<float> maxima;
  maxima.reserve(count_elements(shape));
  base::Pacer pacer;
  for (int64_t plane = 0; plane < shape[0] * shape[1]; ++plane) {
    const auto box = run.floats("ROIs").subspan(plane / shape[1] * 4, 4);
    const int64_t image = base::checked_index(images[plane / shape[1]], whole[0], true);
    const auto pixels =
        run.floats("X").subspan((image * whole[1] + plane % shape[1]) * whole[2] * whole[3]);
    const auto columns = bins_of(box[0] * scale, box[2] * scale, shape[3], whole[3]);
    for (const auto& [top, bottom] : bins_of(box[1] * scale, box[3] * scale, shape[2], whole[2])) {
      for (const auto& [left, right] : columns) {
        pacer.stop_if_cancelled_before(1 + (bottom - top) * (right - left));
        float best = top < bottom && left < right ? -HUGE_VALF : 0;
        for (int64_t row = top; row < bottom && left < right; ++row) {
          best =
              std::max(best, std::ranges::max(pixels.subspan(row * whole[3] + left, right - left)));
        }
        maxima.push_back(best);
      }
    }
  }
  run.emit("Out", {HXR_F32, shape, maxima.data()});
}

struct Point {
  float x;
  float y;
};

/// Four corners, clockwise from the top left.
struct Quadrangle {
  static constexpr float kSlack = 1e-4F;

  float side(size_t from) const {
    const Point& next = corners[(from + 1) % 4];
    return std::hypot(corners[from].x - next.x, corners[from].y - next.y);
  }

  /// Returns the homography from an upright picture, of the given height and of the quadrangle's
  /// own proportions, to the feature map. This is the square-to-quadrilateral mapping of Heckbert,
  /// "Fundamentals of Texture Mapping and Image Warping" (1989).
  std::array<float, 9> transform(float height, float most_width) const {
    const auto& [a, b, c, d] = corners;
    const float down = std::max(height, 2.0F) - 1;
    const float across = std::fmax(
        std::fmin(std::round((side(0) + side(2)) * down / (side(1) + side(3))), most_width - 1), 1);
    const Point skew{a.x - b.x + c.x - d.x, a.y - b.y + c.y - d.y};
    const float area = (b.x - c.x) * (d.y - c.y) - (d.x - c.x) * (b.y - c.y) + 1e-5F;
    const float g = (skew.x * (d.y - c.y) - (d.x - c.x) * skew.y) / area;
    const float h = ((b.x - c.x) * skew.y - skew.x * (b.y - c.y)) / area;
    return {(b.x - a.x + g * b.x) / across,
            (d.x - a.x + h * d.x) / down,
            a.x,
            (b.y - a.y + g * b.y) / across,
            (d.y - a.y + h * d.y) / down,
            a.y,
            g / across,
            h / down,
            1};
  }

  /// A point on an edge is inside. Any other is tested by the even-odd rule: a ray from it must
  /// cross an odd number of edges.
  bool contains(Point point) const {
    const auto is_between = [](float value, float one, float other) {
      return value > std::min(one, other) - kSlack && value < std::max(one, other) + kSlack;
    };
    bool is_inside = false;
    for (size_t edge = 0; edge < 4; ++edge) {
      const Point& from = corners[edge];
      const Point& to = corners[(edge + 1) % 4];
      const bool is_level = std::abs(from.y - to.y) < kSlack;
      const float crossing =
          is_level ? 0 : (point.y - from.y) * (to.x - from.x) / (to.y - from.y) + from.x;
      if (is_between(point.y, from.y, to.y)) {
        if (is_level ? is_between(point.x, from.x, to.x) : std::abs(crossing - point.x) < kSlack) {
          return true;
        }
        is_inside ^= !is_level && point.y >= std::min(from.y, to.y) + kSlack && crossing > point.x;
      }
    }
    return is_inside;
  }

  std::array<Point, 4> corners;
};

float bilinear_sample(const float* plane, Dims extents, Point point) {
  const float y = std::clamp<float>(point.y, 0, extents[0] - 1);
  const float x = std::clamp<float>(point.x, 0, extents[1] - 1);
  const auto along_row = [&](float row) {
    const float* line = plane + static_cast<int64_t>(row) * extents[1];
    return std::lerp(line[static_cast<int64_t>(x)], line[static_cast<int64_t>(std::ceil(x))],
                     x - std::floor(x));
  };
  return std::lerp(along_row(y), along_row(std::ceil(y)), y - std::floor(y));
}

Signature infer_perspective(const Operands& in) {
  const int64_t channels = in.expect("X", HXR_F32, Shape(4, kAny)).dims[1];
  const int64_t count = in.expect("ROIs", HXR_F32, {kAny, 8}).dims[0];
  const int64_t height = in.integer("transformed_height", 1);
  const int64_t width = in.integer("transformed_width", 1);
  require(height > 0 && width > 0,
          "attributes 'transformed_height' and 'transformed_width' must be positive, but are ",
          height, " and ", width);
  return {{"Out", {HXR_F32, {count, channels, height, width}}},
          {"Mask", {HXR_I32, {count, 1, height, width}}},
          {"TransformMatrix", {HXR_F32, {count, 9}}}};
}

void run_perspective(const Run& run) {
  const TensorView x = run.tensor("X");
  const Signature types = infer_perspective(run);
  const Shape& shape = types.at("Out").shape;
  const Shape owners = images_of(run, x.dims[0]);
  const auto scale = static_cast<float>(run.real("spatial_scale", 1));
  const int64_t area = shape[2] * shape[3];
  std::vector<float> out(count_elements(shape));
  std::vector<int32_t> mask(shape[0] * area);
  std::vector<float> matrices;
  for (int64_t region = 0; region < shape[0]; ++region) {
    Quadrangle quadrangle{};
    const float* given = &run.floats("ROIs")[8 * region];
    for (Point& corner : quadrangle.corners) {
      corner = {given[0] * scale, given[1] * scale};
      given += 2;
    }
    const std::array<float, 9> m = quadrangle.transform(shape[2], shape[3]);
    matrices.insert(matrices.end(), m.begin(), m.end());
    for (int64_t cell = 0; cell < area && x.size() > 0; ++cell) {
      const auto [row, column] = std::div(cell, shape[3]);
      const float depth = m[6] * column + m[7] * row + 1;
      const Point point{(m[0] * column + m[1] * row + m[2]) / depth,
                        (m[3] * column + m[4] * row + m[5]) / depth};
      const bool is_seen = point.x > -0.5F && point.x < x.dims[3] - 0.5F && point.y > -0.5F &&
                           point.y < x.dims[2] - 0.5F && quadrangle.contains(point);
      mask[region * area + cell] = is_seen ? 1 : 0;
      for (int64_t channel = 0; channel < shape[1] && is_seen; ++channel) {
        const float* plane = static_cast<const float*>(x.data) +
                             (owners[region] * shape[1] + channel) * x.dims[2] * x.dims[3];
        out[(region * shape[1] + channel) * area + cell] =
            bilinear_sample(plane, x.shape().last(2), point);
      }
    }
  }
  run.emit("Out", shape, out);
  run.emit("Mask", types.at("Mask").shape, mask);
  run.emit("TransformMatrix", {shape[0], 9}, matrices);
}

}  // namespace

Ops roi_kernels() {
  return tuned({kernel<infer_images, run_images>("box_images", 0),
                kernel<infer_maxima, run_maxima>("box_maxima", 0),
                kernel<infer_perspective, run_perspective>("roi_perspective_transform", 0)});
}

}  // namespace hexrun::paddle
