#include "cpu/pooling/arg_max_pool.hpp"

#include <cmath>

#include "cpu/runtime/cancellation.hpp"
#include "cpu/runtime/image.hpp"

namespace hexrun::cpu {
namespace {

/// Works on a row-major tensor, one line of the output at a time. Each tap of the window is then
/// one loop along that line.
class ArgMaxPooling {
 public:
  ArgMaxPooling(const View& input, const View& output, base::Window window)
      : input_(input),
        output_(output),
        window_(std::move(window)),
        strides_(sdk::row_major_strides(input.shape)) {}

  void operator()(const Frame& frame) const {
    const int64_t width = output_.shape.back();
    parallel_for_ranges(
        output_.size() / width, kTaskElements / 4 / width, [&](Range lines, size_t thread) {
          for (int64_t line = lines.begin; line < lines.end; ++line) {
            const Line best{frame.data<float>(input_),
                            reinterpret_cast<float*>(frame.scratch(thread)),
                            frame.data<int64_t>(output_) + line * width};
            std::fill_n(best.values, width, NAN);
            std::fill_n(best.indices, width, -1);
            Axes position(window_.size() - 1);
            int64_t plane = line;
            for (size_t axis = position.size(); axis-- > 0; plane /= output_.shape[axis + 2]) {
              position[axis] = plane % output_.shape[axis + 2];
            }
            visit_taps(position, 0, plane * strides_[1], best);
          }
        });
  }

 private:
  struct Line {
    const float* input;
    float* values;
    int64_t* indices;
  };

  /// Visits the taps in row-major order. `first` is the index that the earlier axes' taps reach.
  void visit_taps(Dims position, size_t axis, int64_t first, const Line& best) const {
    const WindowAxis& window = window_[axis];
    const int64_t extent = input_.shape[axis + 2];
    if (axis < position.size()) {
      const Range taps = window.taps_within(position[axis], {0, extent});
      for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
        visit_taps(position, axis + 1,
                   first + window.index(position[axis], tap) * strides_[axis + 2], best);
      }
      return;
    }
    const int64_t width = output_.shape.back();
    const int64_t end_tap = window.taps_within(0, {0, extent}).end;
    for (int64_t tap = window.taps_within(width - 1, {0, extent}).begin; tap < end_tap; ++tap) {
      const int64_t start = window.index(0, tap);
      const int64_t end = std::min(divide_up(extent - start, window.stride), width);
      compare({std::max<int64_t>(divide_up(-start, window.stride), 0), end}, first + start,
              window.stride, best);
      poll_cancellation(width);
    }
  }

  /// Any element replaces a NaN, which is also how a window starts.
  static void compare(Range outputs, int64_t first, int64_t stride, Line best) {
    for (int64_t x = outputs.begin; x < outputs.end; ++x) {
      const int64_t index = first + x * stride;
      const float held = best.values[x];
      const float next = best.input[index];
      const int64_t replaces = -static_cast<int64_t>((next > held) | std::isnan(held));
      const int64_t chosen = best.indices[x] ^ ((best.indices[x] ^ index) & replaces);
      best.indices[x] = chosen;
      best.values[x] = best.input[chosen];
    }
  }

  View input_;
  View output_;
  base::Window window_;
  Axes strides_;
};

}  // namespace

Operation compile_arg_max_pool(Compiler& compiler, Node node) {
  const base::Pool op(node);
  compiler.keep(op.x());
  return [op](Planner& planner) {
    const View input = planner.dense(op.x());
    const View output = planner.produce_dense(op.output());
    planner.reserve_scratch(output.shape.back() * int64_t{sizeof(float)});
    planner.add_step("arg_max_pool", {input, output},
                     ArgMaxPooling(input, output, op.window(planner.integers(op.pads()))));
  };
}

void check_arg_max_pool(Node node) {
  const hxr_dtype dtype = base::Pool(node).x().dtype();
  supported_if(dtype == HXR_F32, "the CPU backend pools f32, not ", name_of(dtype));
}

}  // namespace hexrun::cpu
