// Small primitives that the lowerings use, with positional inputs.
#include <cmath>
#include <numeric>

#include "hexrun/base/window.hpp"
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

using sdk::Call;
using sdk::Inputs;
using sdk::Types;

/// From a transposed convolution's pads, input extents, filter extents and `output_size`: the pads
/// that also give it its extra rows and columns.
void run_transposed_pads(Node node, Call call) {
  const Shape inputs = call.inputs().extents(1);
  const Shape wanted = call.inputs().extents(3);
  const Shape extra = node.ints("output_padding", {});
  Shape pads = call.inputs().extents(0);
  const size_t count = inputs.size();
  require(count > 0 && pads.size() == 2 * count && call.input(2).size() == std::ssize(inputs),
          "the paddings ", pads, " and the filter's kernel ", call.inputs().extents(2), " must cover the input's ", count, " spatial axes");
  require((wanted.empty() || wanted.size() == count) && (extra.empty() || extra.size() == count),
          "attributes 'output_size' and 'output_padding' must each be empty or have ", count, " values, but are ", wanted, " and ", extra);
  require(std::ranges::min(pads) >= 0 && std::ranges::max(pads) <= INT32_MAX,
          "attribute 'paddings' must hold values from 0 to ", INT32_MAX, ", but is ", pads);
  const Shape sizes = call.inputs().extents(2);
  require(all_known(inputs) && all_known(sizes), "the input's size ", inputs, " and the kernel's size ", sizes, " must be known");
  check_result_size(HXR_U8, inputs);
  const base::Window window = base::window_of(node, sizes);
  for (size_t i = 0; i < count; ++i) {
    const base::WindowAxis& axis = window[i];

    const int64_t least = (inputs[i] - 1) * axis.stride + axis.span() - pads[i] - pads[count + i];
    if (!wanted.empty()) {
      require(wanted[i] >= least && wanted[i] < least + axis.stride, "attribute 'output_size' must be from ", least, " to ", least + axis.stride - 1, " on axis ", i, ", but is ", wanted);
      pads[count + i] -= wanted[i] - least;
    } else if (!extra.empty()) {
      require(extra[i] >= 0 && extra[i] < std::max(axis.stride, axis.dilation),
              "attribute 'output_padding' must be from 0 to ", std::max(axis.stride, axis.dilation) - 1, " on axis ", i, ", which is less than the stride or the dilation, but is ", extra);
      pads[count + i] -= extra[i];
    }
  }
  std::ranges::copy(pads, call.output().elements<int64_t>().begin());
}

Types infer_adaptive_pool(Node node, Inputs inputs) {
  const TensorView x = inputs[0];
  const Dims sizes = node.ints("sizes");
  require(!sizes.empty() && x.rank == std::ssize(sizes) + 2 && std::ranges::min(sizes) > 0,
          "adaptive pooling needs a positive size for each spatial axis of ", x, ", but the sizes are ", sizes);
  supported_if(x.dtype == HXR_F32 || x.dtype == HXR_F64, "adaptive pooling is implemented only for floats, but the input is ", x);
  Shape shape{x.dims[0], x.dims[1]};
  shape.insert(shape.end(), sizes.begin(), sizes.end());
  return {{x.dtype, shape}, {HXR_I32, shape}};
}

/// The cells of a plane that one output covers: its share of each axis, rounded outwards.
Shape cells_of(int64_t output, Dims sizes, Dims extents) {
  if (sizes.empty()) {
    return {0};
  }
  const int64_t place = output % sizes.back();
  const int64_t end = base::divide_up((place + 1) * extents.back(), sizes.back());
  Shape cells;
  for (const int64_t line : cells_of(output / sizes.back(), sizes.first(sizes.size() - 1),
                                     extents.first(sizes.size() - 1))) {
    for (int64_t i = place * extents.back() / sizes.back(); i < end; ++i) {
      cells.push_back(line * extents.back() + i);
    }
  }
  return cells;
}

/// The second output, if there is one, has the largest cell's place in its plane.
template <class T>
void pool_adaptively(Node node, Call call) {
  const auto x = call.input(0).elements<const T>();
  const Dims extents = call.input(0).shape().subspan(2);
  const Dims sizes = node.ints("sizes");
  const bool largest = node.flag("max");
  const auto out = call.output().elements<T>();
  const auto places =
      node.num_outputs() > 1 ? call.output(1).elements<int32_t>() : std::span<int32_t>();
  const int64_t area = count_elements(extents);
  const int64_t outputs = count_elements(sizes);
  require(area > 0 || out.empty(), "adaptive pooling needs an image that is not empty, but the input is ", call.input(0));
  for (int64_t output = 0; output < outputs && !out.empty(); ++output) {
    sdk::stop_if_cancelled();
    const Shape cells = cells_of(output, sizes, extents);
    for (int64_t at = output; at < std::ssize(out); at += outputs) {
      const auto value = [plane = &x[at / outputs * area]](int64_t cell) { return plane[cell]; };
      if (largest) {
        const int64_t best = std::ranges::max(cells, {}, value);
        out[at] = value(best);
        if (!places.empty()) {
          places[at] = static_cast<int32_t>(best);
        }
      } else {
        out[at] = std::transform_reduce(cells.begin(), cells.end(), 0.0, std::plus(), value) /
                  cells.size();
      }
    }
  }
}

void run_adaptive_pool(Node node, Call call) {
  (call.input(0).dtype == HXR_F64 ? pool_adaptively<double> : pool_adaptively<float>)(node, call);
}

/// The innermost level, from packed offsets and a list that holds their tensor's rows.
std::optional<Shape> offsets_of(Call call) {
  const Lod lod = unpack_lod(call.input(0).elements<const int64_t>());
  const Shape rows = call.inputs().extents(1);
  require(rows.size() == 1 && rows[0] >= 0 && rows[0] <= kMaxElements,
          "the ragged tensor must have an axis of rows, but its first dimension is ", rows);
  const TensorView tensor(HXR_F32, rows);
  if (!lod_fits(lod, tensor)) {
    return std::nullopt;
  }
  check_lod(lod, tensor);
  return lod.back();
}

/// The first row and the length of each sequence.
void run_lod_spans(Node /*node*/, Call call) {
  const std::optional<Shape> offsets = offsets_of(call);
  if (!offsets) {
    fail(HXR_ERROR_INVALID,
         "the input has no LoD; give the offsets of the model's input, as with --lod");
  }
  int64_t* out = call.allocate_output(0, {HXR_I64, Shape{std::ssize(*offsets) - 1, 2}})
                     .elements<int64_t>()
                     .data();
  for (size_t i = 1; i < offsets->size(); ++i) {
    *out++ = (*offsets)[i - 1];
    *out++ = (*offsets)[i] - (*offsets)[i - 1];
  }
}

/// The number of sequences, or of rows where there are none.
void run_batch_size(Node /*node*/, Call call) {
  const std::optional<Shape> offsets = offsets_of(call);
  call.output().elements<int64_t>()[0] =
      offsets ? std::ssize(*offsets) - 1 : call.inputs().extents(1)[0];
}

void run_none_empty(Node node, Call call) {
  bool all = true;
  for (size_t i = 0; i < node.num_inputs(); ++i) {
    all = all && call.input(i).size() > 0;
  }
  call.output().elements<bool>()[0] = all;
}

template <hxr_dtype Element, int64_t... Extents>
Types always(Node /*node*/, Inputs /*inputs*/) {
  return {{Element, {Extents...}}};
}

}  // namespace

Ops geometry_ops() {
  return {
      {.name = "transposed_pads",
       .inputs = 4,
       .attributes = "strides dilations output_padding",
       .infer =
           [](Node /*node*/, Inputs inputs) {
             return Types{{HXR_I64, inputs[0].copy_shape()}};
           },
       .run = run_transposed_pads},
      {.name = "adaptive_pool",
       .outputs = {1, 2},
       .attributes = "sizes max",
       .infer = infer_adaptive_pool,
       .run = run_adaptive_pool},
      {.name = "lod_spans",
       .inputs = 2,
       .flags = HXR_OP_DATA_SIZED,
       .infer = always<HXR_I64, kAny, 2>,
       .run = run_lod_spans},
      {.name = "batch_size", .inputs = 2, .infer = always<HXR_I64, 1>, .run = run_batch_size},
      {.name = "none_empty",
       .inputs = {0, HXR_UNLIMITED},
       .flags = HXR_OP_READS_ONLY_SHAPES,
       .infer = always<HXR_BOOL>,
       .run = run_none_empty},
  };
}

}  // namespace hexrun::paddle
