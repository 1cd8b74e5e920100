// `resize`: nearest, linear and cubic interpolation. The filters are separable, so the reference
// kernel resamples one axis at a time. `hexrun/base/resampling.hpp` defines their taps.
#include "checks.hpp"
#include "hexrun/base/resampling.hpp"
#include "hexrun/sdk/view.hpp"

namespace hexrun::base {
namespace {

Types infer_resize(Node node, Inputs inputs) {
  const Resize op(node);
  const TensorView target = inputs[op.target()];
  const Dims axes = op.axes();
  axes_of(node, inputs[op.x()].rank);
  supported_if(Resampling(node).is_nearest() || is_float(inputs[op.x()].dtype), "interpolating ",
               name_of(inputs[op.x()].dtype), " is not implemented");
  require((target.dtype == HXR_I64 || target.dtype == HXR_F32) && target.rank == 1 &&
              may_equal(target.size(), std::ssize(axes)),
          "the target must be a list of ", axes.size(), " sizes (i64) or scales (f32), but is ",
          target);
  if (inputs.has(op.region())) {
    require(inputs[op.region()].dtype == HXR_F32 &&
                may_equal(inputs[op.region()].size(), 2 * std::ssize(axes)),
            "the region of interest must be f32, with a start and an end for each of ", axes.size(),
            " axes, but is ", inputs[op.region()]);
  }
  const bool stretches = fit_of(node) == ResizeFit::kStretch;
  const bool by_size = target.has_elements() && target.dtype == HXR_I64;
  Shape shape = inputs[op.x()].copy_shape();
  if (target.has_elements() && all_known(sdk::permuted(shape, axes)) &&
      (!by_size || all_known(target.elements<const int64_t>()))) {
    const std::vector<ResizeAxis> resized = resize_axes(node, shape, target);
    for (size_t i = 0; i < axes.size(); ++i) {
      shape[axes[i]] = resized[i].output;
    }
    return {{inputs[op.x()].dtype, shape}};
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    int64_t& extent = shape[axes[i]];
    if (!stretches || !target.has_elements()) {
      extent = HXR_UNKNOWN;
    } else if (by_size) {
      extent = target.elements<const int64_t>()[i];
    } else if (is_known(extent)) {
      extent = ResizeAxis::by_scale(extent, target.elements<const float>()[i]).output;
    }
  }
  return {{inputs[op.x()].dtype, shape}};
}

/// `inner` is the number of elements between neighbours along the axis.
template <class T>
void resample(std::span<const T> in, const Resampling& resampling, const ResizeAxis& axis,
              int64_t inner, double fill, T* out) {
  const int64_t blocks = std::ssize(in) / (axis.input * inner);
  Pacer pacer;
  for (int64_t position = 0; position < axis.output; ++position) {
    const auto taps = resampling.taps<Table<Resampling::Tap>>(axis, position);
    for (int64_t block = 0; block < blocks; ++block) {
      for (int64_t i = 0; i < inner; ++i) {
        pacer.stop_if_cancelled_before(1 + std::ssize(taps));
        const auto cell = [&](int64_t index) {
          return in[(block * axis.input + index) * inner + i];
        };
        double sum = taps.empty() ? fill : 0;
        for (const Resampling::Tap& tap : taps) {
          sum += tap.weight * static_cast<double>(cell(tap.index));
        }
        out[(block * axis.output + position) * inner + i] =
            taps.size() == 1 ? cell(taps[0].index) : convert<T>(sum);
      }
    }
  }
}

void run_resize(Node node, Call call) {
  const Resize op(node);
  if (call.output().size() == 0) {
    return;
  }
  const Resampling resampling(node);
  const Dims axes = op.axes();
  const std::vector<ResizeAxis> resized =
      resize_axes(node, call.input(op.x()).shape(), call.input(op.target()),
                  call.inputs().has(op.region()) ? call.input(op.region()) : TensorView());
  // The axes that shrink go first, so that no step is larger than both the input and the output.
  sdk::Order order = sdk::row_major(axes.size());
  std::ranges::stable_partition(order,
                                [&](size_t i) { return resized[i].output < resized[i].input; });
  dispatch<Kind::kAny>(call.output().dtype, [&]<class T>(T) {
    std::span<const T> values = call.input(op.x()).elements<const T>();
    sdk::HostMemory<T> held;
    Shape shape = call.input(op.x()).copy_shape();
    for (const size_t i : order) {
      shape[axes[i]] = resized[i].output;
      sdk::HostMemory<T> next = sdk::allocate<T>(count_elements(shape));
      resample(values, resampling, resized[i], count_elements(Dims(shape).subspan(axes[i] + 1)),
               op.fill(), next.get());
      held = std::move(next);
      values = std::span(held.get(), count_elements(shape));
    }
    Pacer().copy(values.data(), values.size_bytes(), call.output().data);
  });
}

}  // namespace

Ops resize_ops() {
  return {
      {.name = op_name(OpKind::kResize),
       .inputs = {2, 3},
       .attributes = "axes mode coordinates rounding cubic_a antialias exclude_outside fit fill",
       .shape_inputs = input_mask(1, 2),
       .infer = infer_resize,
       .cost = named_cost,
       .run = run_resize}};
}

}  // namespace hexrun::base
