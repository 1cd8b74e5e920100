// RotaryEmbedding, which turns the channels of each head by its token's position.
#include "heads.hpp"
#include "token_extents.hpp"

namespace hexrun::microsoft {
namespace {

/// Without `num_heads`, a head is as wide as the channels that the caches turn.
Term heads_to_turn(Node node, const Term& x, const Term& front, const Term& cache) {
  if (node.flag("num_heads")) {
    return split_heads(x, front, positive_attribute(node, "num_heads"));
  }
  require(!node.flag("rotary_embedding_dim"),
          "attribute 'rotary_embedding_dim' needs 'num_heads' if the input has rank 3");
  const Term size = cache.extent(1) * 2;
  return x.reshaped({front, x.extent(2) / size, size}).transposed({0, 2, 1, 3});
}

Values lower_rotary_embedding(Node node, Builder builder) {
  supported_if(!node.flag("is_packed_batching") && node.real("scale", 1) == 1,
               "the attributes 'is_packed_batching' and 'scale' are not implemented");
  const Term given(builder, node.input(0));
  require(given.rank() == 3 || given.rank() == 4, "the input must have rank 3 or 4, but is ",
          given.type());
  const Term cosines = input_of_rank(node, builder, 2, "cos_cache", 2);
  const Term sines = input_of_rank(node, builder, 3, "sin_cache", 2);
  const Term front =
      given.rank() == 3 ? token_extents(builder, given) : given.extent(0).joined({given.extent(2)});
  const Term x = given.rank() == 3 ? heads_to_turn(node, given, front, cosines) : given;
  const int64_t width = node.flag("rotary_embedding_dim")
                            ? positive_attribute(node, "rotary_embedding_dim")
                            : x.shape()[3];
  require(!is_known(width) || (width % 2 == 0 && may_equal(cosines.shape()[1], width / 2)),
          "the caches must have a column for each pair of the ", width,
          " channels to turn, but are ", cosines.type());

  // A single position is that of the first token.
  const Term ids(builder, node.input(1));
  require(ids.rank() <= 2, "input 'position_ids' must have at most rank 2, but is ", ids.type());
  const Term positions =
      ids.rank() == 2 ? ids
                      : (ids.as_count() + front.sliced(0, 1, 2).apply("iota")).unsqueezed({0});
  const bool is_interleaved = node.flag("interleaved");
  const Term turned(builder, builder.op("rotary",
                                        {x, rotary_rows(cosines, positions, is_interleaved),
                                         rotary_rows(sines, positions, is_interleaved)},
                                        {{"interleaved", is_interleaved}}));
  return {given.rank() == 3 ? merge_heads(turned, front) : turned};
}

}  // namespace

Ops rotary_ops() {
  return {{.name = "RotaryEmbedding",
           .inputs = 4,
           .attributes = "interleaved is_packed_batching num_heads rotary_embedding_dim scale",
           .lower = lower_rotary_embedding}};
}

}  // namespace hexrun::microsoft
