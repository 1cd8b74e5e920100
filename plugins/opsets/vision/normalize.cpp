// `normalize` and `paddle_inputs`: from pixels to the tensors that a model takes.
//
//   value = (pixel × white / 255 - mean) / std
#include "families.hpp"

namespace hexrun::vision {
namespace {

enum class Channels : uint8_t { kRgb, kBgr, kGrey };

Channels channels_of(Node node) {
  return node.choice<Channels>("channels", {"rgb", "bgr", "grey"});
}

int64_t padded(Node node, int64_t side, size_t axis) {
  const Shape least = node.ints("pad_to", {1, 1});
  const int64_t multiple = node.integer("pad_to_multiple", 1);
  require(least.size() == 2 && std::max({least[0], least[1], multiple}) <= kMaxPictureSide &&
              multiple > 0,
          "'pad_to' must be two sides and 'pad_to_multiple' positive, all at most ",
          kMaxPictureSide, ", but they are ", least, " and ", multiple);
  return is_known(side) ? (std::max(side, least[axis]) + multiple - 1) / multiple * multiple : side;
}

Types infer_normalize(Node node, Inputs inputs) {
  const Shape shape = checked_picture(inputs[0]).shape;
  Frame::check(inputs[1]);
  const int64_t channels = channels_of(node) == Channels::kGrey ? 1 : 3;
  for (const char* name : {"mean", "std", "pad_value"}) {
    const auto count = node.has(name) ? std::ssize(node.floats(name)) : 1;
    require(count == 1 || count == channels, "the input has ", channels, " channel(s), but the ",
            name, " has ", count, " numbers");
  }
  Shape result{1, padded(node, shape[0], 0), padded(node, shape[1], 1)};
  result.insert(node.flag("channels_last") ? result.end() : result.begin() + 1, channels);
  return {{HXR_F32, result}, Frame::type()};
}

/// Converts to grey with the luma weights of ITU-R BT.601.
double grey(const uint8_t* rgb) { return 0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2]; }

/// Returns a colour's entry of an attribute, which has one number for each colour or one for all.
double for_colour(Node node, const char* name, int64_t colour) {
  return node.floats(name)[colour % node.floats(name).size()];
}

/// Padding is below and to the right: `pad_value` as far as `pad_to`, and then 0.
void normalize(Node node, Call call) {
  const cv::Mat pixels = pixels_of(call.input(0));
  const std::span<float> output = call.output(0).elements<float>();
  const Channels order = channels_of(node);
  const int64_t channels = order == Channels::kGrey ? 1 : 3;
  const int64_t height = padded(node, pixels.rows, 0);
  const int64_t width = padded(node, pixels.cols, 1);
  const int64_t step = node.flag("channels_last") ? channels : 1;
  const double unit = node.real("white") / UINT8_MAX;
  const Shape least = node.ints("pad_to", {1, 1});
  const int64_t filled_height = std::max<int64_t>(least[0], pixels.rows);
  const int64_t filled_width = std::max<int64_t>(least[1], pixels.cols);
  Pacer pacer;
  for (int64_t channel = 0; channel < channels; ++channel) {
    const int64_t colour = order == Channels::kBgr ? 2 - channel : channel;
    const double mean = for_colour(node, "mean", colour);
    const double deviation = for_colour(node, "std", colour);
    const double fill = node.has("pad_value") ? for_colour(node, "pad_value", colour) : 0;
    const auto value_of = [&](double level) { return (level * unit - mean) / deviation; };
    std::array<float, UINT8_MAX + 1> table{};
    std::ranges::generate(table, [&, level = 0]() mutable { return value_of(level++); });
    for (int y = 0; y < height; ++y) {
      pacer.stop_if_cancelled_before(width);
      float* row = &output[(step > 1 ? channel : channel * height * width) + y * width * step];
      const int64_t shown = y < pixels.rows ? pixels.cols : 0;
      const uint8_t* rgb = pixels.ptr(shown > 0 ? y : 0);
      for (int64_t x = 0; x < shown; ++x, rgb += 3) {
        row[x * step] = channels == 1 ? value_of(grey(rgb)) : table[rgb[colour]];
      }
      for (int64_t x = shown; x < width; ++x) {
        row[x * step] = y < filled_height && x < filled_width ? fill : 0;
      }
    }
  }
  Frame frame = Frame::of(call.input(1));
  frame.current = cv::Size2f(width, height);
  frame.store(call.output(1));
}

Types infer_paddle_inputs(Node /*node*/, Inputs inputs) {
  Frame::check(inputs[0]);
  return {{HXR_F32, {1, 2}}, {HXR_F32, {1, 2}}, {HXR_F32, {1, 3}}, {HXR_F32, {1, 3}}};
}

/// `im_shape` and `scale_factor`, and then the `im_info` and `im_shape` of older detectors.
void paddle_inputs(Node /*node*/, Call call) {
  const Frame frame = Frame::of(call.input(0));
  const float height = std::round(frame.original.height * frame.scale.y);
  const float width = std::round(frame.original.width * frame.scale.x);
  const std::array<std::vector<float>, 4> rows{{{height, width},
                                                {frame.scale.y, frame.scale.x},
                                                {height, width, frame.scale.x},
                                                {frame.original.height, frame.original.width, 1}}};
  for (size_t i = 0; i < rows.size(); ++i) {
    std::ranges::copy(rows[i], call.output(i).elements<float>().begin());
  }
}

}  // namespace

Ops normalize_ops() {
  return {
      {.name = "normalize",
       .inputs = 2,
       .outputs = 2,
       .attributes = "channels channels_last white mean std pad_to pad_value pad_to_multiple",
       .infer = infer_normalize,
       .run = normalize},
      {.name = "paddle_inputs", .outputs = 4, .infer = infer_paddle_inputs, .run = paddle_inputs}};
}

}  // namespace hexrun::vision
