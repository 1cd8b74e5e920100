// Adaptive pooling. Along each axis, output i covers [floor(i × in / out), ceil((i + 1) × in /
// out)).
#include <numeric>

#include "hexrun/base/window.hpp"
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

using sdk::Call;
using sdk::Inputs;
using sdk::Types;

Types infer_adaptive_pool(Node node, Inputs inputs) {
  const TensorView x = inputs[0];
  const Dims sizes = node.ints("sizes");
  require(!sizes.empty() && x.rank == std::ssize(sizes) + 2 && std::ranges::min(sizes) > 0,
          "adaptive pooling needs a positive size for each spatial axis of ", x,
          ", but the sizes are ", sizes);
  supported_if(x.dtype == HXR_F32 || x.dtype == HXR_F64,
               "adaptive pooling is implemented only for floats, but the input is ", x);
  Shape shape{x.dims[0], x.dims[1]};
  shape.insert(shape.end(), sizes.begin(), sizes.end());
  return {{x.dtype, shape}, {HXR_I32, shape}};
}

/// Returns the offsets in a plane of the inputs that one output covers.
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

/// The second output, if there is one, has the index of each maximum within its plane.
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
  require(area > 0 || out.empty(),
          "adaptive pooling needs an image that is not empty, but the input is ", call.input(0));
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

}  // namespace

Ops adaptive_pool_kernels() {
  return {
      {.name = "adaptive_pool",
       .outputs = {1, 2},
       .attributes = "sizes max",
       .infer = infer_adaptive_pool,
       .run = run_adaptive_pool},
  };
}

}  // namespace hexrun::paddle
