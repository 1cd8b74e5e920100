#include "xpu/compiler/subpixel.hpp"

namespace hexrun::xpu {
namespace {

/// Turns the transposed convolution's window into that of one phase.
Phase::Part take_phase(WindowAxis& axis, int64_t phase, int64_t input, int64_t output) {
  const base::PhaseAxis own(axis, base::taps_of_phase(axis, phase), phase, output);
  const int64_t skipped = std::max<int64_t>(-own.window.before, 0);
  axis = own.window;
  axis.size = std::max<int64_t>(axis.size, 1);
  axis.before += skipped;
  axis.after = std::max<int64_t>(skipped + own.count - 1 + axis.span() - axis.before - input, 0);
  return {skipped, own.count, own.first};
}

}  // namespace

SubpixelInterleave::SubpixelInterleave(const ImageWindow& transposed, const Shape& result)
    : transposed_(transposed),
      planes_(result[0] * result[1]),
      height_(result.size() == 4 ? result[2] : 1),
      width_(result.back()) {
  for (int64_t index = 0; index < transposed.y.stride * transposed.x.stride; ++index) {
    Phase phase{index, transposed};
    phase.rows =
        take_phase(phase.window.y, index / transposed.x.stride, transposed.height, height_);
    phase.columns =
        take_phase(phase.window.x, index % transposed.x.stride, transposed.width, width_);
    if (phase.rows.count > 0 && phase.columns.count > 0) {
      phases.push_back(phase);
    }
  }
}

void SubpixelInterleave::run(Engine& engine, std::span<const float* const> parts,
                             float* whole) const {
  const size_t total = planes_ * height_ * width_;
  const auto interleaved = sdk::allocate<float>(total);
  for (size_t i = 0; i < phases.size(); ++i) {
    const auto& [index, window, rows, columns] = phases[i];
    const int64_t height = window.output_height();
    const int64_t width = window.output_width();
    const auto part = sdk::allocate<float>(planes_ * height * width);
    engine.download(part.get(), parts[i], planes_ * height * width * sizeof(float));
    for (int64_t plane = 0; plane < planes_; ++plane) {
      for (int64_t row = 0; row < rows.count; ++row) {
        const float* from = part.get() + (plane * height + rows.skipped + row) * width;
        float* to = interleaved.get() +
                    (plane * height_ + rows.first + row * transposed_.y.stride) * width_;
        for (int64_t column = 0; column < columns.count; ++column) {
          to[columns.first + column * transposed_.x.stride] = from[columns.skipped + column];
        }
      }
    }
  }
  engine.upload(whole, interleaved.get(), total * sizeof(float));
}

}  // namespace hexrun::xpu
