// `pixel_shuffle`, `pixel_unshuffle`, `channel_shuffle` and `temporal_shift`.
#include "lowerings/window.hpp"

namespace hexrun::paddle {
namespace {

Value pixel_shuffle(LoweringContext& context) {
  const Window window(context, "X");
  return window.restored(context.op("depth_to_space", {window.input()},
                                    {{"side", context.integer("upscale_factor", 1)}}));
}

Value pixel_unshuffle(LoweringContext& context) {
  const Window window(context, "X");
  return window.restored(base::space_to_depth(context.term(window.input()),
                                              context.integer("downscale_factor", 1), false));
}

Value shuffle_channel(LoweringContext& context) {
  const Window window(context, "X");
  const Term x = context.term(window.input());
  const int64_t groups = context.integer("group", context.integer("groups", 1));
  return window.restored(x.apply("channel_groups", {{"groups", groups}})
                             .transposed({0, 2, 1, 3, 4})
                             .reshaped({x.apply("shape")}));
}

/// The first share of the channels comes from the frame before, and the second from the one after.
Value temporal_shift(LoweringContext& context) {
  const Window window(context, "X");
  const Term x = context.term(window.input());
  const Term length = x.count(context.integer("seg_num"));
  const Term frames = x.reshaped({x.extent(0) / length, length, x.extents(1, 4)});
  const auto channel = [&](double shares) {
    return (x.extent(1).as(HXR_F32) * (shares * context.real("shift_ratio", 0.25))).as(HXR_I64);
  };
  const Term delayed = frames.sliced(2, x.count(0), channel(1)).padded(1, x.count(1), x.count(-1));
  const Term early = frames.sliced(2, channel(1), channel(2)).padded(1, x.count(-1), x.count(1));
  return window.restored(delayed.joined({early, frames.sliced(2, channel(2), x.extent(1))}, 2)
                             .reshaped({x.apply("shape")}));
}

}  // namespace

Ops shuffle_ops() {
  return {
      lowered("pixel_shuffle", pixel_shuffle),     lowered("shuffle_channel", shuffle_channel),
      lowered("channel_shuffle", shuffle_channel), lowered("pixel_unshuffle", pixel_unshuffle),
      lowered("temporal_shift", temporal_shift),
  };
}

}  // namespace hexrun::paddle
