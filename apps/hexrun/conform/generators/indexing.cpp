// Cases of the operators that take indices from data, or find them in it. In some variants an index
// is out of range, and the device must refuse it as `ref` does.
#include "conform/generators/generators.hpp"

namespace hexrun::cli::conform {
namespace {

Fill indices_below(Draft& d, int64_t extent) {
  const auto limit = static_cast<double>(d.is_last_variant() ? extent + 1 : extent);
  return {d.one_of({HXR_I32, HXR_I64}), -limit, limit - 1};
}

Name gather(Draft& d) {
  const Shape shape = d.shape(1);
  const int64_t axis = d.pick(0, std::ssize(shape) - 1);
  Shape of_indices(d.pick(0, 2));
  std::ranges::generate(of_indices, [&] { return d.extent(1, shape.size() == 1 ? 200 : 6); });
  const Fill fill = any_fill(d);
  const Name taken =
      d.op("gather", {d.operand(shape, fill), d.awkward(of_indices, indices_below(d, shape[axis]))},
           {{"axis", axis}});
  return fill.dtype == HXR_F32 ? d.epilogue(taken, {}) : taken;
}

Name gather_elements(Draft& d) {
  const Shape shape = d.shape(1);
  const int64_t axis = d.pick(0, std::ssize(shape) - 1);
  Shape of_indices = shape;
  of_indices[d.pick(0, std::ssize(shape) - 1)] /= 2;
  of_indices[axis] = d.extent(1, 7);
  return d.op("gather_elements",
              {d.awkward(shape), d.awkward(of_indices, indices_below(d, shape[axis]))},
              {{"axis", axis}});
}

Name gather_nd(Draft& d) {
  const Shape shape = d.shape(2);
  const Name indices = d.input({d.extent(1, 9), 2}, indices_below(d, std::min(shape[0], shape[1])));
  return d.op("gather_nd", {d.awkward(shape, any_fill(d)), indices}, {{"batch_axes", 0}});
}

Name non_zero(Draft& d) { return d.op("non_zero", {d.awkward(d.shape(1), kBooleans)}); }

Name iota(Draft& d) { return d.op("iota", {d.ints({d.extent(100, 300)}, true)}); }

}  // namespace

Generators indexing_generators() {
  return {{"gather", gather, 4},
          {"gather_elements", gather_elements, 2},
          {"gather_nd", gather_nd},
          {"non_zero", non_zero},
          {"iota", iota}};
}

}  // namespace hexrun::cli::conform
