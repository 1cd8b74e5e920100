// Lowerings into `base` that several frontends need.
#pragma once

#include <numeric>

#include "hexrun/sdk/builder.hpp"

namespace hexrun::base {

/// `begin`, `begin` + 1, and so on up to `end`.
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

inline sdk::Value slice(sdk::Builder builder, sdk::Value x, int64_t axis, int64_t start,
                        int64_t end) {
  return builder.op("slice", {x, builder.ints({start}), builder.ints({end}), builder.ints({1})},
                    {{"axes", axis}});
}

/// Swaps the last two axes, if it has two.
inline sdk::Value transposed_if(bool wanted, sdk::Builder builder, sdk::Value x) {
  if (!wanted || x.rank() < 2) {
    return x;
  }
  Shape axes = range_of_axes(0, x.rank());
  std::swap(axes[x.rank() - 2], axes[x.rank() - 1]);
  return builder.op("transpose", {x}, {{"axes", axes}});
}

/// As in NumPy, a vector is a row on the left and a column on the right, and loses that axis again.
inline sdk::Value matmul(sdk::Builder builder, sdk::Value a, sdk::Value b) {
  const sdk::Value left = a.rank() == 1 ? builder.op("unsqueeze", {a}, {{"axes", 0}}) : a;
  const sdk::Value right = b.rank() == 1 ? builder.op("unsqueeze", {b}, {{"axes", 1}}) : b;
  const sdk::Value product = builder.op("matmul", {left, right});
  const Shape added = range_of_axes(product.rank() - (a.rank() == 1 ? 2 : 1),
                                    product.rank() - (b.rank() == 1 ? 0 : 1));
  return added.empty() ? product : builder.op("squeeze", {product}, {{"axes", added}});
}

struct Statistics {
  sdk::Value scale;
  sdk::Value shift;
  sdk::Value mean;
  sdk::Value variance;
  double epsilon;
};

/// A product and a sum along `axis`, which the rewrites fold into a convolution before them.
inline sdk::Value batch_norm(sdk::Builder builder, sdk::Value x, int64_t axis,
                             const Statistics& given) {
  const int64_t channels = axis < x.rank() ? x.shape()[axis] : 1;
  const auto list = [&](sdk::Value statistic) {
    const int64_t size = statistic.type().size();
    require(statistic.rank() == 1 && (size == channels || !is_known(size) || !is_known(channels)),
            "a statistic is ", statistic.type(), ", which does not suit the channels of ",
            x.type());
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
