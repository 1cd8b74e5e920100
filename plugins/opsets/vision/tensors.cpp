// From pixels to the tensors that a model takes.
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
          "its padding is out of range");
  return is_known(side) ? (std::max(side, least[axis]) + multiple - 1) / multiple * multiple : side;
}

Types infer_normalize(Node node, Inputs inputs) {
  const Shape shape = checked_picture(inputs[0]).shape;
  Frame::check(inputs[1]);
  const int64_t channels = channels_of(node) == Channels::kGrey ? 1 : 3;
  for (const char* name : {"mean", "std"}) {
    const auto count = std::ssize(node.floats(name));
    require(count == 1 || count == channels, "the input has ", channels, " channel(s), but the ",
            name, " has ", count, " numbers");
  }
  Shape result{1, padded(node, shape[0], 0), padded(node, shape[1], 1)};
  result.insert(node.flag("channels_last") ? result.end() : result.begin() + 1, channels);
  return {{HXR_F32, result}, Frame::type()};
}

/// The weights of ITU-R BT.601.
double grey(const uint8_t* rgb) { return 0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2]; }

/// Padding is 0, below and to the right.
void normalize(Node node, Call call) {
  const cv::Mat pixels = pixels_of(call.input(0));
  const std::span<float> output = call.output(0).elements<float>();
  const Channels order = channels_of(node);
  const int64_t channels = order == Channels::kGrey ? 1 : 3;
  const int64_t height = padded(node, pixels.rows, 0);
  const int64_t width = padded(node, pixels.cols, 1);
  const int64_t step = node.flag("channels_last") ? channels : 1;
  const double unit = node.real("white") / UINT8_MAX;
  if (height * width > static_cast<int64_t>(pixels.total())) {
    std::ranges::fill(output, 0);
  }
  for (int64_t channel = 0; channel < channels; ++channel) {
    const int64_t colour = order == Channels::kBgr ? 2 - channel : channel;
    const double mean = node.floats("mean")[colour % node.floats("mean").size()];
    const double deviation = node.floats("std")[colour % node.floats("std").size()];
    const auto value_of = [&](double level) { return (level * unit - mean) / deviation; };
    std::array<float, UINT8_MAX + 1> table{};
    std::ranges::generate(table, [&, level = 0]() mutable { return value_of(level++); });
    for (int y = 0; y < pixels.rows; ++y) {
      const uint8_t* rgb = pixels.ptr(y);
      float* row = &output[(step > 1 ? channel : channel * height * width) + y * width * step];
      for (int64_t x = 0; x < pixels.cols; ++x, rgb += 3) {
        row[x * step] = channels == 1 ? value_of(grey(rgb)) : table[rgb[colour]];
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

Ops tensor_ops() {
  return {
      {.name = "normalize",
       .inputs = 2,
       .outputs = 2,
       .attributes = "channels channels_last white mean std pad_to pad_to_multiple",
       .infer = infer_normalize,
       .run = normalize},
      {.name = "paddle_inputs", .outputs = 4, .infer = infer_paddle_inputs, .run = paddle_inputs}};
}

}  // namespace hexrun::vision
