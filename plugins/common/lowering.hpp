// Checks and lowerings into `base` that several op sets share.
#pragma once

#include <numeric>

#include "hexrun/base/term.hpp"
#include "hexrun/sdk/builder.hpp"

namespace hexrun::base {

/// Returns the axes from `begin` up to, but not including, `end`.
inline Shape range_of_axes(int64_t begin, int64_t end) {
  Shape axes(std::max<int64_t>(end - begin, 0));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

inline Shape normalize_axes(Shape axes, int64_t rank) {
  for (int64_t& axis : axes) {
    axis = sdk::normalize_axis(axis, rank);
  }
  return axes;
}

/// Adds nothing if `value` has that type already.
inline sdk::Value cast(sdk::Builder builder, sdk::Value value, hxr_dtype dtype) {
  return value.dtype() == dtype ? value : builder.op("cast", {value}, {{"to", dtype}});
}

/// Whether a type is f16 or bf16, on which arithmetic is done in f32.
constexpr bool is_16_bit_float(hxr_dtype dtype) { return dtype == HXR_F16 || dtype == HXR_BF16; }

/// Casts to f32, unless `x` is f64.
inline Term as_f32_or_f64(const Term& x) { return x.as(x.dtype() == HXR_F64 ? HXR_F64 : HXR_F32); }

/// Throws unless `operand` can be broadcast to `whole` without enlarging it, as far as their shapes
/// are known. ONNX calls this unidirectional broadcasting.
inline void require_broadcasts_to(Dims operand, Dims whole) {
  const auto fits = [](int64_t from, int64_t to) { return from == 1 || may_equal(from, to); };
  require(operand.size() <= whole.size() &&
              std::ranges::equal(operand, whole.last(operand.size()), fits),
          "cannot broadcast ", operand, " to ", whole,
          ": counted from the last axis, each dimension must be 1 or equal");
}

/// Returns the node's first input. Throws unless that has a batch axis and a channel axis.
inline Term input_with_channels(sdk::Node node, sdk::Builder builder) {
  require(node.input(0).rank() >= 2, "the input must be [batch, channels, ...], but is ",
          node.input(0).type());
  return {builder, node.input(0)};
}

/// Moves each `block` × `block` square of an NCHW image into its channels. With `depth_first`,
/// neighbouring channels come from one pixel of the square, which is ONNX's mode DCR.
inline Term space_to_depth(const Term& x, int64_t block, bool depth_first) {
  const Term side = x.count(block);
  const Term rows = x.extent(2) / side;
  const Term columns = x.extent(3) / side;
  return x.reshaped({x.extents(0, 2), rows, side, columns, side})
      .transposed(depth_first ? Shape{0, 3, 5, 1, 2, 4} : Shape{0, 1, 3, 5, 2, 4})
      .reshaped({x.extent(0), x.extent(1) * side * side, rows, columns});
}

/// Turns [batch, tokens, pairs], with a cosine or a sine for each pair of channels, into the table
/// that `rotary` takes.
inline Term rotary_table(const Term& pairs, bool is_interleaved) {
  if (!is_interleaved) {
    return pairs.joined({pairs}, 2).unsqueezed({1});
  }
  const Term column = pairs.unsqueezed({3});
  return column.joined({column}, 3)
      .reshaped({pairs.extents(0, 2), pairs.extent(2) * 2})
      .unsqueezed({1});
}

inline sdk::Value slice(sdk::Builder builder, sdk::Value x, int64_t axis, int64_t start,
                        int64_t end) {
  return builder.op("slice", {x, builder.ints({start}), builder.ints({end}), builder.ints({1})},
                    {{"axes", axis}});
}

/// Swaps the last two axes if that is `wanted`, and if `x` has at least two.
inline sdk::Value transposed_if(bool wanted, sdk::Builder builder, sdk::Value x) {
  if (!wanted || x.rank() < 2) {
    return x;
  }
  Shape axes = range_of_axes(0, x.rank());
  std::swap(axes[x.rank() - 2], axes[x.rank() - 1]);
  return builder.op("transpose", {x}, {{"axes", axes}});
}

/// NumPy's `matmul`: a vector is taken as a row on the left and as a column on the right, and the
/// result does not keep that added axis.
inline sdk::Value matmul(sdk::Builder builder, sdk::Value a, sdk::Value b) {
  const sdk::Value left = a.rank() == 1 ? builder.op("unsqueeze", {a}, {{"axes", 0}}) : a;
  const sdk::Value right = b.rank() == 1 ? builder.op("unsqueeze", {b}, {{"axes", 1}}) : b;
  const sdk::Value product = builder.op("matmul", {left, right});
  const Shape added = range_of_axes(product.rank() - (a.rank() == 1 ? 2 : 1),
                                    product.rank() - (b.rank() == 1 ? 0 : 1));
  return added.empty() ? product : builder.op("squeeze", {product}, {{"axes", added}});
}

struct BatchNormParameters {
  sdk::Value scale;
  sdk::Value shift;
  sdk::Value mean;
  sdk::Value variance;
  double epsilon;
};

/// Batch normalisation at inference, with the channels along `axis`:
///
///   y = x × s + (shift - mean × s),  where s = scale / sqrt(variance + epsilon)
///
/// This is a `mul` and an `add`, which the rewrites fold into a convolution that comes before them.
inline sdk::Value batch_norm(sdk::Builder builder, sdk::Value x, int64_t axis,
                             const BatchNormParameters& given) {
  const int64_t channels = axis < x.rank() ? x.shape()[axis] : 1;
  const auto list = [&](sdk::Value statistic) {
    const int64_t size = statistic.type().size();
    require(
        statistic.rank() == 1 && (size == channels || !is_known(size) || !is_known(channels)),
        "the scale, bias, mean and variance must each be a list with an entry for each channel of ",
        x.type(), ", but one is ", statistic.type());
    return cast(builder, statistic, x.dtype());
  };
  const auto per_channel = [&](sdk::Value values) {
    return builder.op("unsqueeze", {values}, {{"axes", range_of_axes(1, x.rank() - axis)}});
  };
  const sdk::Value epsilon = builder.scalar(given.epsilon, x.dtype());
  const sdk::Value deviation =
      builder.op("sqrt", {builder.op("add", {list(given.variance), epsilon})});
  const sdk::Value scale = builder.op("div", {list(given.scale), deviation});
  const sdk::Value shift =
      builder.op("sub", {list(given.shift), builder.op("mul", {list(given.mean), scale})});
  return builder.op("add", {builder.op("mul", {x, per_channel(scale)}), per_channel(shift)});
}

}  // namespace hexrun::base
