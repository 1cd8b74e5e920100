// `box_coder`, which turns boxes into regression deltas and back, and `box_clip`.
#include "kernels/boxes.hpp"
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

bool encodes(const Slots& slots) {
  const std::string_view kind = slots.string("code_type", "encode_center_size");
  require(kind == "encode_center_size" || kind == "decode_center_size",
          "attribute 'code_type' must be encode_center_size or decode_center_size, but is '", kind,
          "'");
  return kind.starts_with("encode");
}

Signature infer_coder(const Operands& in) {
  const int64_t priors = in.expect("PriorBox", HXR_F32, {kAny, 4}).dims[0];
  if (in.has("PriorBoxVar")) {
    in.expect("PriorBoxVar", HXR_F32, {priors, 4});
  }
  require(in.reals("variance").empty() || in.reals("variance").size() == 4,
          "attribute 'variance' must have 4 values or none, but has ", in.reals("variance").size());
  if (encodes(in)) {
    return {
        {"OutputBox", {HXR_F32, {in.expect("TargetBox", HXR_F32, {kAny, 4}).dims[0], priors, 4}}}};
  }
  return {
      {"OutputBox", in.expect("TargetBox", HXR_F32,
                              in.flag("axis") ? Shape{priors, kAny, 4} : Shape{kAny, priors, 4})}};
}

/// Paddle takes the target's centre without the offset, and the prior's with it.
std::array<float, 4> encoded(const Box& target, const Box& prior, float offset) {
  return {
      ((target.x1 + target.x2) / 2 - (prior.x1 + prior.width(offset) / 2)) / prior.width(offset),
      ((target.y1 + target.y2) / 2 - (prior.y1 + prior.height(offset) / 2)) / prior.height(offset),
      std::log(std::abs(target.width(offset) / prior.width(offset))),
      std::log(std::abs(target.height(offset) / prior.height(offset)))};
}

void run_coder(const Run& run) {
  const Shape shape = infer_coder(run).at("OutputBox").shape;
  const bool encoding = encodes(run);
  const bool prior_by_row = !encoding && run.flag("axis");
  const float offset = run.flag("box_normalized", true) ? 0 : 1;
  const auto priors = run.floats("PriorBox");
  const auto targets = run.floats("TargetBox");
  const auto own_variances =
      run.has("PriorBoxVar") ? run.floats("PriorBoxVar") : std::span<const float>();
  std::vector<double> shared = run.reals("variance");
  shared.resize(4, 1);
  std::vector<float> out(count_elements(shape));
  const auto code = [&](int64_t row, int64_t column) {
    const int64_t i = row * shape[1] + column;
    const int64_t index = prior_by_row ? row : column;
    const Box prior = Box::at(&priors[4 * index]);
    std::array<float, 4> deltas =
        encoding ? encoded(Box::at(&targets[4 * row]), prior, offset) : std::array<float, 4>{};
    for (int64_t k = 0; k < 4; ++k) {
      const float variance =
          own_variances.empty() ? static_cast<float>(shared[k]) : own_variances[4 * index + k];
      deltas[k] = encoding ? deltas[k] / variance : targets[4 * i + k] * variance;
    }
    const Box box = encoding ? Box::at(deltas.data()) : decode_box(prior, deltas, offset);
    std::ranges::copy(std::array{box.x1, box.y1, box.x2, box.y2}, &out[4 * i]);
  };
  sdk::parallel_for(out.empty() ? 0 : shape[0], [&](int64_t row, size_t) {
    for (int64_t column = 0; column < shape[1]; ++column) {
      code(row, column);
    }
  });
  run.emit("OutputBox", shape, out);
}

Signature infer_clip(const Operands& in) {
  const TensorView boxes = in.tensor("Input");
  require(boxes.rank >= 2 && (!is_known(boxes.shape().back()) || boxes.shape().back() % 4 == 0),
          "input 'Input' must end in an axis of four corners for each box, but is ", boxes);
  in.expect("ImInfo", HXR_F32, {kAny, 3});
  return {{"Output", in.expect("Input", HXR_F32, boxes.copy_shape())}};
}

/// Boxes with no offsets are all of the first image.
void run_clip(const Run& run) {
  const TensorView boxes = run.tensor("Input");
  const auto corners = run.floats("Input");
  const auto images = run.floats("ImInfo");
  const Shape offsets = run.lod("Input").empty() ? Shape{0, boxes.dims[0]} : run.sequences("Input");
  require(3 * (offsets.size() - 1) <= images.size(),
          "input 'ImInfo' must have a row for each of the boxes' ", offsets.size() - 1,
          " images, but has ", images.size() / 3);
  const int64_t row = count_elements(boxes.shape().subspan(1));
  std::vector<float> out;
  for (size_t image = 0; image + 1 < offsets.size(); ++image) {
    const float* size = &images[3 * image];  // The height, the width and the scale.
    for (int64_t i = offsets[image] * row; i < offsets[image + 1] * row; i += 4) {
      append_box(out, clip_box(Box::at(&corners[i]), std::round(size[1] / size[2]) - 1,
                               std::round(size[0] / size[2]) - 1));
    }
  }
  run.emit("Output", boxes.copy_shape(), out);
}

}  // namespace

Ops box_coder_kernels() {
  return tuned({kernel<infer_coder, run_coder>("box_coder", 0),
                kernel<infer_clip, run_clip>("box_clip", 0)});
}

}  // namespace hexrun::paddle
