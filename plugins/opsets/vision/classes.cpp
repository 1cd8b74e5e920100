// `classes`: a classifier's post-processing, which gives the top k classes.
#include <numeric>

#include "probabilities.hpp"

namespace hexrun::vision {
namespace {

/// The classes are the last axis, but for any of extent 1 after it, as in [batch, 1000, 1, 1].
Types infer_classes(Node node, Inputs inputs) {
  Dims shape = inputs[0].shape();
  require(inputs[0].dtype == HXR_F32, "the model's output must be f32, but is ", inputs[0]);
  require(node.integer("top") > 0, "'top' must be positive, but is ", node.integer("top"));
  if (!all_known(shape)) {
    const Shape open{HXR_UNKNOWN, HXR_UNKNOWN};
    return {{HXR_I64, open}, {HXR_F32, open}, {HXR_F32, open}, {HXR_I64, {}}};
  }
  while (shape.size() > 2 && shape.back() == 1) {
    shape = shape.first(shape.size() - 1);
  }
  require(
      !shape.empty() && shape.size() <= 2 && shape.back() > 1,
      "classes need an output of [batch, classes], with two classes or more, but the output is ",
      inputs[0]);
  const Shape best{shape.size() == 2 ? shape[0] : 1, std::min(node.integer("top"), shape.back())};
  return {{HXR_I64, best}, {HXR_F32, best}, {HXR_F32, best}, {HXR_I64, {}}};
}

void classes(Node node, Call call) {
  const int64_t items = call.output(0).dims[0];
  const int64_t top = call.output(0).dims[1];
  const int64_t count = items > 0 ? call.input(0).size() / items : 0;
  call.output(3).elements<int64_t>()[0] = count;
  const Reservation room(count * sizeof(int64_t));
  std::vector<int64_t> order(count);
  Pacer pacer;
  for (int64_t item = 0; item < items; ++item) {
    const auto scores = call.input(0).elements<const float>().subspan(item * count, count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::partial_sort(order, order.begin() + top, {}, [&](int64_t index) {
      pacer.stop_if_cancelled_before(1);
      return std::pair(std::isnan(scores[index]) ? INFINITY : -scores[index], index);
    });
    const Probabilities probabilities(scores, activation_of(node));
    for (int64_t rank = 0; rank < top; ++rank) {
      call.output(0).elements<int64_t>()[item * top + rank] = order[rank];
      call.output(1).elements<float>()[item * top + rank] = scores[order[rank]];
      call.output(2).elements<float>()[item * top + rank] = probabilities.of(scores[order[rank]]);
    }
  }
}

}  // namespace

Ops class_ops() {
  return {
      {.name = "classes",
       .outputs = 4,
       .attributes = "top activation",
       .infer = infer_classes,
       .run = classes},
  };
}

}  // namespace hexrun::vision
