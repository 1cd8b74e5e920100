// The composite `rotary`: rotary position embedding, RoPE (Su and others, 2021).
//
//   (a, b) becomes (a cos θ - b sin θ, b cos θ + a sin θ)
#include "checks.hpp"

namespace hexrun::base {
namespace {

Types infer_rotary(Node node, Inputs inputs) {
  const Rotary op(node);
  require_kind(inputs[op.x()], Kind::kFloat);
  const Type turned = turned_type(inputs[op.x()], inputs[op.cosines()], inputs[op.sines()]);
  if (!op.broadcasts()) {
    require_broadcasts_to(inputs[op.cosines()].shape().first(3), inputs[op.x()].shape().first(3));
  }
  return {turned};
}

Values lower_rotary(Node node, Builder builder) {
  const Rotary op(node);
  const Term x(builder, op.x());
  const Term width = Term(builder, op.cosines()).extent(3);
  const bool is_whole = is_known(x.shape()[3]) && x.shape()[3] == op.cosines().shape()[3];
  const Term front = is_whole ? x : x.sliced(3, x.count(0), width);

  const int64_t axis = op.interleaved() ? 4 : 3;
  const Term two = x.count(2);
  const Term pairs = op.interleaved() ? front.reshaped({x.extents(0, 3), width / two, two})
                                      : front.reshaped({x.extents(0, 3), two, width / two});
  const Term partners = (-pairs.sliced(axis, 1, 2))
                            .joined({pairs.sliced(axis, 0, 1)}, axis)
                            .reshaped({x.extents(0, 3), width});
  const Term turned = front * op.cosines() + partners * op.sines();
  if (is_whole) {
    return {turned};
  }
  const Term rest = x.sliced(3, width, x.count(INT64_MAX));
  const Term batch = turned.extents(0, 3).joined({x.count(1)});
  return {turned.joined({op.broadcasts() ? rest.with("expand", batch) : rest}, 3)};
}

}  // namespace

Type turned_type(const TensorView& x, const TensorView& cosines, const TensorView& sines) {
  require(x.rank == 4, "the tensor to turn must be [batch, heads, tokens, size], but is ", x);
  for (const TensorView& table : {cosines, sines}) {
    require_same_dtype(x, table);
    require(table.rank == 4 && may_match(table.shape(), cosines.shape()),
            "the cosines and the sines must have one shape of rank 4, but are ", cosines, " and ",
            sines);
    const int64_t width = table.dims[3];
    require(!is_known(width) || (width % 2 == 0 && (!is_known(x.dims[3]) || width <= x.dims[3])),
            "cannot turn ", width, " channels of ", x, ": they must be pairs of its channels");
  }
  Shape shape = broadcast(x.shape().first(3), cosines.shape().first(3));
  shape.push_back(x.dims[3]);
  return {x.dtype, shape};
}

Ops rotary_ops() {
  return {{.name = op_name(OpKind::kRotary),
           .inputs = 3,
           .attributes = "interleaved broadcasts",
           .infer = infer_rotary,
           .lower = lower_rotary,
           .cost = named_cost}};
}

}  // namespace hexrun::base
