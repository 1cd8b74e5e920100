// `roi_align`. `common/roi_taps.hpp` has its geometry.
#include <cmath>

#include "checks.hpp"
#include "common/roi_taps.hpp"
#include "convert.hpp"

namespace hexrun::base {
namespace {

/// Pools one channel of one box. With `Largest`, a bin's result is its largest weighted input, as
/// ONNX defines it.
template <bool Largest, class T>
void pool_plane(const T* plane, int64_t width, const RoiGrid& grid, T* out) {
  Pacer pacer;
  const float count = grid.samples();
  for (const Table<BilinearTap>& down : grid.rows.bins) {
    for (const Table<BilinearTap>& across : grid.columns.bins) {
      pacer.stop_if_cancelled_before(1 + std::ssize(down) * std::ssize(across));
      const bool is_whole = static_cast<float>(down.size() * across.size()) == 4 * count;
      double total = Largest && is_whole ? -INFINITY : 0;
      for (const BilinearTap& row : down) {
        for (const BilinearTap& column : across) {
          const double term = row.weight * column.weight * plane[row.index * width + column.index];
          total = Largest ? std::max(total, term) : total + term;
        }
      }
      *out++ = static_cast<T>(Largest ? total : total / count);
    }
  }
}

Types infer_roi_align(Node node, Inputs inputs) {
  const RoiAlign op(node);
  const TensorView x = inputs[op.x()];
  const Dims sizes = op.sizes();
  require_kind(x, Kind::kFloat);
  require_kind(inputs[op.boxes()], Kind::kFloat);
  require_indices(inputs[op.images()]);
  require(x.rank == 4 && inputs[op.boxes()].rank == 2 && may_equal(inputs[op.boxes()].dims[1], 4) &&
              inputs[op.images()].rank == 1 &&
              may_equal(inputs[op.boxes()].dims[0], inputs[op.images()].dims[0]),
          "the inputs must be [batch, channels, height, width], [boxes, 4] and an image index for "
          "each box, but are ",
          x, ", ", inputs[op.boxes()], " and ", inputs[op.images()]);
  require(sizes.size() == 2 && std::ranges::min(sizes) > 0,
          "the output size must be a positive height and width, but is ", sizes);
  return {{x.dtype, {inputs[op.boxes()].dims[0], x.dims[1], sizes[0], sizes[1]}}};
}

void run_roi_align(Node node, Call call) {
  const RoiAlign op(node);
  const TensorView x = call.input(op.x());
  const Dims shape = call.output().shape();
  Table<float> corners = filled<float>(call.input(op.boxes()).size());
  convert_elements(call.input(op.boxes()),
                   {HXR_F32, call.input(op.boxes()).shape(), corners.data()});
  const Indices images(call.input(op.images()));
  for (int64_t box = 0; box < shape[0]; ++box) {
    sdk::stop_if_cancelled();
    const RoiGrid grid(op, &corners[4 * box], x.shape(), box, images[box]);
    dispatch<Kind::kFloat>(x.dtype, [&]<class T>(T) {
      const auto pool = op.largest() ? pool_plane<true, T> : pool_plane<false, T>;
      const T* planes = x.elements<const T>().data();
      T* out = call.output().elements<T>().data();
      sdk::parallel_for(shape[1], [&](int64_t channel, size_t) {
        pool(planes + (images[box] * shape[1] + channel) * x.dims[2] * x.dims[3], x.dims[3], grid,
             out + (box * shape[1] + channel) * shape[2] * shape[3]);
      });
    });
  }
}

}  // namespace

Ops roi_align_ops() {
  return {{.name = op_name(OpKind::kRoiAlign),
           .inputs = 3,
           .attributes = "sizes scale sampling_ratio aligned largest",
           .infer = infer_roi_align,
           .run = run_roi_align}};
}

}  // namespace hexrun::base
