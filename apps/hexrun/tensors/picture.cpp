#include "tensors/picture.hpp"

#include "hexrun/base/resampling.hpp"
#include "hexrun/sdk/loop_nest.hpp"

namespace hexrun::cli {
namespace {

/// Which of an input's axes are which. Any before them are of extent 1.
struct Layout {
  explicit Layout(const TensorView& input)
      : shape(input.has_rank() ? input.copy_shape() : Shape(4, HXR_UNKNOWN)) {
    require(shape.size() == 3 || shape.size() == 4, "a picture does not suit an input of ", input);
    const size_t first = shape.size() - 3;
    const auto holds_colours = [&](size_t axis) { return shape[axis] == 1 || shape[axis] == 3; };
    const bool channels_last = holds_colours(first + 2) && !holds_colours(first);
    channel = channels_last ? first + 2 : first;
    if (shape.size() == 3 && !is_known(shape[channel])) {
      shape[channel] = 1;  // [batch, height, width]: one grey picture, and not three.
    }
    height = channels_last ? first : first + 1;
    width = height + 1;
    require(holds_colours(channel) || !is_known(shape[channel]),
            "a picture has 1 or 3 channels, which does not suit an input of ", input);
  }

  Shape shape;
  size_t channel;
  size_t height;
  size_t width;
};

/// Resamples each row to `width`, and transposes the result. The filter is a triangle that widens
/// as the picture shrinks, as Pillow's bilinear one does.
Pixels resample_and_transpose(const Pixels& pixels, int64_t width) {
  const base::Resampling bilinear(
      {.mode = "linear", .coordinates = "half_pixel", .antialias = true, .exclude_outside = true});
  const auto axis = base::ResizeAxis::to_size(pixels.width, width);
  Pixels result(width, pixels.height);
  uint8_t* next = result.rgb.data();
  for (int64_t x = 0; x < width; ++x) {
    const auto taps = bilinear.taps(axis, x);
    for (int64_t i = 0; i < 3 * pixels.height; ++i) {
      double sum = 0;
      for (const auto& tap : taps) {
        const uint8_t sample = pixels.at(i / 3, tap.index)[i % 3];
        sum += tap.weight * sample;
      }
      *next++ = static_cast<uint8_t>(std::lround(sum));
    }
  }
  return result;
}

Pixels resized(const Pixels& pixels, int64_t height, int64_t width) {
  return resample_and_transpose(resample_and_transpose(pixels, width), height);
}

Pixels cropped(const Pixels& pixels, int64_t height, int64_t width) {
  require(height <= pixels.height && width <= pixels.width, "--crop ", height, "x", width,
          " is larger than the picture, which is ", pixels.height, "x", pixels.width, " by then");
  Pixels result(height, width);
  for (int64_t y = 0; y < height; ++y) {
    std::copy_n(pixels.at((pixels.height - height) / 2 + y, (pixels.width - width) / 2), 3 * width,
                &result.rgb[3 * y * width]);
  }
  return result;
}

Pixels sized(Pixels pixels, const Layout& layout, const PictureOptions& options) {
  const int64_t height = layout.shape[layout.height];
  const int64_t width = layout.shape[layout.width];
  if (options.resize.size() == 2) {
    pixels = resized(pixels, options.resize[0], options.resize[1]);
  } else if (options.resize.size() == 1) {
    const int64_t shorter = std::min(pixels.height, pixels.width);
    pixels = resized(pixels, pixels.height * options.resize[0] / shorter,
                     pixels.width * options.resize[0] / shorter);
  } else if (options.crop.empty() && (is_known(height) || is_known(width))) {
    // An extent that the model leaves open keeps the picture's proportions.
    const auto scaled = [](int64_t side, int64_t to, int64_t from) {
      return std::max<int64_t>(side * std::min(to, kLongestSide) / from, 1);
    };
    pixels = resized(pixels, is_known(height) ? height : scaled(pixels.height, width, pixels.width),
                     is_known(width) ? width : scaled(pixels.width, height, pixels.height));
  }
  return options.crop.empty() ? pixels : cropped(pixels, options.crop.front(), options.crop.back());
}

/// The weights of ITU-R BT.601.
double grey(const uint8_t* rgb) { return 0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2]; }

}  // namespace

Array picture_tensor(Pixels pixels, const TensorView& input, const PictureOptions& options) {
  const Layout layout(input);
  pixels = sized(std::move(pixels), layout, options);
  const int64_t channels = layout.shape[layout.channel] == 1 ? 1 : 3;
  require(channels == 3 || options.mean.size() + options.deviation.size() == 2,
          "the input has one channel, so --mean and --std take one number each");
  Shape shape(layout.shape.size(), 1);
  shape[layout.channel] = channels;
  shape[layout.height] = pixels.height;
  shape[layout.width] = pixels.width;
  const Shape strides = sdk::row_major_strides(shape);

  const double unit = options.white.value_or(is_float(input.dtype) ? 1 : UINT8_MAX) / UINT8_MAX;
  std::vector<double> values(count_elements(shape));
  for (int64_t channel = 0; channel < channels; ++channel) {
    const int64_t colour = options.bgr ? 2 - channel : channel;
    const double mean = options.mean[colour % options.mean.size()];
    const double deviation = options.deviation[colour % options.deviation.size()];
    for (int64_t i = 0; i < pixels.height * pixels.width; ++i) {
      const uint8_t* rgb = &pixels.rgb[3 * i];
      values[channel * strides[layout.channel] + i * strides[layout.width]] =
          ((channels == 1 ? grey(rgb) : rgb[colour]) * unit - mean) / deviation;
    }
  }
  Array tensor = from_doubles(input.dtype, shape, values);
  tensor.is_picture = true;
  const auto is_kept = [](double stored, double value) { return std::abs(stored - value) <= 0.5; };
  require(is_float(input.dtype) || std::ranges::equal(to_doubles(tensor.view()), values, is_kept),
          "its pixels do not fit ", name_of(input.dtype),
          "; bring them into range with --white and --mean, as with --mean 128 for i8");
  return tensor;
}

}  // namespace hexrun::cli
