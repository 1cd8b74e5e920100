// Operators that only copy elements, in a pattern that the shapes decide: `transpose`, `expand`,
// `concat`, `split`, `slice` and `update_slice`.
#include <cstring>

#include "checks.hpp"
#include "hexrun/base/slice.hpp"
#include "hexrun/sdk/loop_nest.hpp"

namespace hexrun::base {
namespace {

/// A strided view of some of a tensor's elements.
struct StridedView {
  StridedView(const TensorView& tensor)
      : StridedView(tensor, sdk::row_major_strides(tensor.shape())) {}

  StridedView(const TensorView& tensor, Shape steps, int64_t first = 0)
      : dtype(tensor.dtype), data(tensor.data), strides(std::move(steps)), offset(first) {}

  hxr_dtype dtype;
  void* data;
  Shape strides;
  int64_t offset;
};

void copy_strided(Dims shape, const StridedView& from, const StridedView& to) {
  sdk::stop_if_cancelled();
  const auto size = static_cast<int64_t>(size_of(from.dtype));
  Pacer().for_each(sdk::LoopNest<2>(shape, {from.strides, to.strides}), [&](const auto& at) {
    std::copy_n(static_cast<const std::byte*>(from.data) + (from.offset + at[0]) * size, size,
                static_cast<std::byte*>(to.data) + (to.offset + at[1]) * size);
  });
}

Types infer_transpose(Node node, Inputs inputs) {
  const Transpose transpose(node);
  const std::vector<bool> listed = axes_of(node, inputs[transpose.x()].rank);
  require(std::ranges::count(listed, false) == 0, "the permutation must list every axis of ",
          inputs[transpose.x()].shape(), ", but is ", transpose.axes());
  return {{inputs[transpose.x()].dtype,
           sdk::permuted(inputs[transpose.x()].shape(), transpose.axes())}};
}

/// Exporters transpose whole matrices of weights, which are folded here. Square tiles use each
/// cache line of both tensors whole.
template <class T>
void transpose_matrix(const TensorView& from, const TensorView& to) {
  constexpr int64_t kTile = 32;
  const int64_t rows = to.dims[0];
  const int64_t columns = to.dims[1];
  sdk::parallel_for((rows + kTile - 1) / kTile, [&](int64_t band, size_t) {
    Pacer pacer;
    for (int64_t first = 0; first < columns; first += kTile) {
      pacer.stop_if_cancelled_before(kTile * kTile);
      const int64_t end = std::min(first + kTile, columns);
      for (int64_t row = band * kTile; row < std::min((band + 1) * kTile, rows); ++row) {
        for (int64_t column = first; column < end; ++column) {
          std::memcpy(static_cast<T*>(to.data) + row * columns + column,
                      static_cast<const T*>(from.data) + column * rows + row, sizeof(T));
        }
      }
    }
  });
}

void run_transpose(Node node, Call call) {
  const Transpose transpose(node);
  const size_t size = size_of(call.output().dtype);
  if (std::ranges::equal(transpose.axes(), Shape{1, 0}) && size <= 4 && call.output().size() > 0) {
    const auto narrow = size == 1 ? transpose_matrix<uint8_t> : transpose_matrix<uint16_t>;
    return (size == 4 ? transpose_matrix<uint32_t> : narrow)(call.input(transpose.x()),
                                                             call.output());
  }
  const Shape strides = sdk::row_major_strides(call.input(transpose.x()).shape());
  copy_strided(call.output().shape(),
               {call.input(transpose.x()), sdk::permuted(strides, transpose.axes())},
               call.output());
}

Types infer_expand(Node node, Inputs inputs) {
  const Expand expand(node);
  const Shape target = inputs.extents(expand.target());
  if (!inputs[expand.target()].has_shape()) {
    return {Type::of_unknown_rank(inputs[expand.x()].dtype)};
  }
  return {{inputs[expand.x()].dtype, broadcast(inputs[expand.x()].shape(), target)}};
}

void run_expand(Node node, Call call) {
  const Expand expand(node);
  const Dims shape = call.output().shape();
  copy_strided(shape,
               {call.input(expand.x()),
                sdk::broadcast_strides(call.input(expand.x()).shape(), shape.size())},
               call.output());
}

/// A part that is empty along the axis is skipped, whatever its other dimensions are.
Types infer_concat(Node node, Inputs inputs) {
  const size_t axis = axis_of(node, inputs[0].rank);
  // What was inferred at load must stay true, even if it came from a part that is now empty.
  const TensorView at_load = node.output().type();
  Shape shape =
      at_load.rank == inputs[0].rank ? at_load.copy_shape() : Shape(inputs[0].rank, HXR_UNKNOWN);
  shape[axis] = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    require_same_dtype(inputs[0], inputs[i]);
    const Dims part = inputs[i].shape();
    const auto require_fit = [&](bool fits) {
      require(fits, "cannot join ", inputs[i > 0 ? 0 : inputs.size() - 1].shape(), " and ", part,
              " along axis ", axis, ": the other dimensions must be equal");
    };
    require_fit(part.size() == shape.size());
    for (size_t other = 0; other < shape.size() && part[axis] != 0; ++other) {
      require_fit(other == axis || may_equal(shape[other], part[other]));
      shape[other] = other == axis ? shape[other] : std::max(shape[other], part[other]);
    }
    const bool known = is_known(shape[axis]) && is_known(part[axis]);
    shape[axis] = known ? shape[axis] + part[axis] : HXR_UNKNOWN;
    count_elements(shape);
  }
  for (size_t other = 0; other < shape.size() && shape[axis] == 0; ++other) {
    shape[other] = is_known(shape[other]) ? shape[other] : inputs[0].dims[other];
  }
  return {{inputs[0].dtype, shape}};
}

void run_concat(Node node, Call call) {
  const int64_t axis = Concat(node).axis();
  StridedView target(call.output());
  for (size_t i = 0; i < node.num_inputs(); ++i) {
    copy_strided(call.input(i).shape(), call.input(i), target);
    target.offset += call.input(i).dims[axis] * target.strides[axis];
  }
}

/// Returns sizes that are as equal as possible. Only the last may be smaller.
Shape even_parts(int64_t extent, int64_t parts) {
  if (!is_known(extent)) {
    return Shape(parts, HXR_UNKNOWN);
  }
  Shape sizes(parts, (extent + parts - 1) / parts);
  sizes.back() = extent - sizes[0] * (parts - 1);
  return sizes;
}

Types infer_split(Node node, Inputs inputs) {
  const Split split(node);
  const size_t axis = axis_of(node, inputs[split.x()].rank);
  const int64_t extent = inputs[split.x()].dims[axis];
  const auto parts = static_cast<int64_t>(node.num_outputs());
  Shape sizes = even_parts(inputs.has(split.sizes()) ? HXR_UNKNOWN : extent, parts);
  if (inputs.has(split.sizes()) && inputs[split.sizes()].has_elements()) {
    sizes = inputs.extents(split.sizes());
  }
  require(std::ssize(sizes) == parts, "the split needs a size for each of its ", parts,
          " outputs, but the sizes are ", sizes);
  Types types(parts, inputs[split.x()]);
  int64_t left = extent;
  for (int64_t i = 0; i < parts; ++i) {
    const bool known = is_known(left) && is_known(sizes[i]);
    require(!known || (sizes[i] >= 0 && sizes[i] <= left), "cannot split ", extent, " into ", sizes,
            ": the sizes must not be negative, and must add up to the length of the axis");
    left = known ? left - sizes[i] : HXR_UNKNOWN;
    types[i].shape[axis] = sizes[i];
  }
  require(may_equal(left, 0), "cannot split ", extent, " into ", sizes,
          ": the sizes must not be negative, and must add up to the length of the axis");
  return types;
}

void run_split(Node node, Call call) {
  const Split split(node);
  const int64_t axis = split.axis();
  StridedView source(call.input(split.x()));
  for (size_t i = 0; i < node.num_outputs(); ++i) {
    copy_strided(call.output(i).shape(), source, call.output(i));
    source.offset += call.output(i).dims[axis] * source.strides[axis];
  }
}

Types infer_slice(Node node, Inputs inputs) {
  const Slice op(node);
  axes_of(node, inputs[op.x()].rank);
  const Dims axes = op.axes();
  Shape shape = inputs[op.x()].copy_shape();
  const std::array operands{op.starts(), op.ends(), op.steps()};
  std::array<Shape, 3> bounds;
  for (size_t which = 0; which < bounds.size(); ++which) {
    bounds[which] = inputs.extents(operands[which]);
    require(may_equal(inputs[operands[which]].size(), std::ssize(axes)),
            "the starts, ends and steps must each have an entry for each of the axes ", axes,
            ", but one is ", bounds[which]);
    bounds[which].resize(axes.size(), HXR_UNKNOWN);
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    bool known = is_known(shape[axes[i]]);
    for (size_t which = 0; which < bounds.size(); ++which) {
      known = known && (is_known(bounds[which][i]) || !inputs.is_partial(operands[which].index()));
    }
    shape[axes[i]] =
        known ? slice_axis(shape[axes[i]], bounds[0][i], bounds[1][i], bounds[2][i]).count
              : HXR_UNKNOWN;
  }
  return {{inputs[op.x()].dtype, shape}};
}

void run_slice(Node node, Call call) {
  const Slice op(node);
  StridedView source(call.input(op.x()));
  source.offset =
      apply_slice(call.input(op.x()).shape(), source.strides, op.axes(),
                  {call.input(op.starts()), call.input(op.ends()), call.input(op.steps())});
  copy_strided(call.output().shape(), source, call.output());
}

Types infer_update_slice(Node node, Inputs inputs) {
  const Slice op(node);
  axes_of(node, inputs[op.x()].rank);
  require_same_dtype(inputs[op.x()], inputs[op.update()]);
  return {inputs[op.x()]};
}

/// The bounds do not decide the output's shape, so a loop that fills a tensor needs only one
/// instance.
void run_update_slice(Node node, Call call) {
  const Slice op(node);
  const TensorView update = call.input(op.update());
  const Shape shape = infer_slice(node, call.inputs())[0].shape;
  require(broadcast(shape, update.shape()) == shape,
          "the update must broadcast to the slice's shape ", shape, ", but is ", update.shape());
  Pacer().copy(call.input(op.x()).data, call.output().bytes(), call.output().data);
  StridedView target(call.output());
  target.offset =
      apply_slice(call.output().shape(), target.strides, op.axes(),
                  {call.input(op.starts()), call.input(op.ends()), call.input(op.steps())});
  copy_strided(shape, {update, sdk::broadcast_strides(update.shape(), shape.size())}, target);
}

}  // namespace

Ops data_movement_ops() {
  return {
      {.name = op_name(OpKind::kUpdateSlice),
       .inputs = 5,
       .attributes = "axes",
       .infer = infer_update_slice,
       .run = run_update_slice},
      {.name = op_name(OpKind::kTranspose),
       .attributes = "axes",
       .infer = infer_transpose,
       .run = run_transpose},
      {.name = op_name(OpKind::kExpand),
       .inputs = 2,
       .shape_inputs = input_mask(1),
       .moved_inputs = input_mask(0),
       .infer = infer_expand,
       .run = run_expand},
      {.name = op_name(OpKind::kConcat),
       .inputs = {1, HXR_UNLIMITED},
       .attributes = "axis",
       .moved_inputs = sdk::kAllInputs,
       .infer = infer_concat,
       .run = run_concat},
      {.name = op_name(OpKind::kSplit),
       .inputs = {1, 2},
       .outputs = {1, HXR_UNLIMITED},
       .attributes = "axis",
       .shape_inputs = input_mask(1),
       .infer = infer_split,
       .run = run_split},
      {.name = op_name(OpKind::kSlice),
       .inputs = 4,
       .attributes = "axes",
       .shape_inputs = input_mask(1, 2, 3),
       .moved_inputs = input_mask(0),
       .infer = infer_slice,
       .run = run_slice},
  };
}

}  // namespace hexrun::base
