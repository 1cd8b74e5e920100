// RotaryEmbedding, which turns the channels of each head by its token's position, and
// MRotaryEmbedding, where a token has three positions: its time, its row and its column.
#include "heads.hpp"
#include "token_extents.hpp"

namespace hexrun::microsoft {
namespace {

class RotaryEmbedding {
 public:
  RotaryEmbedding(Node node, Builder builder)
      : node_(node),
        builder_(builder),
        given_(checked_input()),
        front_(given_.rank() == 3 ? token_extents(builder, given_)
                                  : given_.extent(0).joined({given_.extent(2)})),
        cosines_(input_of_rank(node, builder, 2, "cos_cache", 2)),
        sines_(input_of_rank(node, builder, 3, "sin_cache", 2)),
        is_interleaved_(node.flag("interleaved")) {}

  /// A single position is that of the first token.
  Values lower_plain() const {
    supported_if(node_.real("scale", 1) == 1, "attribute 'scale' is implemented only for 1");
    const Term ids(builder_, node_.input(1));
    require(ids.rank() <= 2, "input 'position_ids' must have at most rank 2, but is ", ids.type());
    const Term positions =
        ids.rank() == 2 ? ids
                        : (ids.as_count() + front_.sliced(0, 1, 2).apply("iota")).unsqueezed({0});
    return turned(rotary_rows(cosines_, positions, is_interleaved_),
                  rotary_rows(sines_, positions, is_interleaved_));
  }

  Values lower_multimodal() const {
    const Term ids = input_of_rank(node_, builder_, 1, "position_ids", 3);
    require_shape(ids, "position_ids", {3, HXR_UNKNOWN, HXR_UNKNOWN});
    const Shape streams = stream_of_each_pair();
    const Term pairs = ids.count(std::ssize(streams));
    const Term places =
        ids.as(HXR_I64).transposed({1, 2, 0}).gathered(2, ids.list(streams)) * pairs +
        pairs.apply("iota");
    const auto table = [&](const Term& cache) {
      const Term entries = cache.reshaped({cache.extent(0) * pairs})
                               .with("gather", places, {{"axis", 0}, {"from_start_only", true}});
      return base::rotary_table(entries * node_.real("scale", 1), is_interleaved_);
    };
    return turned(table(cosines_), table(sines_));
  }

 private:
  Term checked_input() const {
    supported_if(!node_.flag("is_packed_batching"),
                 "attribute 'is_packed_batching' is not implemented");
    const Value x = node_.input(0);
    require(x.rank() == 3 || x.rank() == 4, "the input must have rank 3 or 4, but is ", x.type());
    return {builder_, x};
  }

  /// Without `num_heads`, a head is as wide as the channels that the caches turn.
  Term heads() const {
    if (given_.rank() == 4) {
      return given_;
    }
    if (node_.flag("num_heads")) {
      return split_heads(given_, front_, positive_attribute(node_, "num_heads"));
    }
    require(!node_.flag("rotary_embedding_dim"),
            "attribute 'rotary_embedding_dim' needs 'num_heads' if the input has rank 3");
    const Term size = cosines_.extent(1) * 2;
    return given_.reshaped({front_, given_.extent(2) / size, size}).transposed({0, 2, 1, 3});
  }

  /// The three positions take a section of the pairs each, or take turns until theirs is used up.
  Shape stream_of_each_pair() const {
    constexpr int64_t kLongestSection = 1 << 16;
    const Dims sections = node_.ints("mrope_section");
    const auto is_size = [](int64_t size) { return size >= 0 && size <= kLongestSection; };
    require(sections.size() == 3 && std::ranges::all_of(sections, is_size),
            "attribute 'mrope_section' must be three numbers of pairs, but is ", sections);
    Shape streams;
    for (const int64_t stream : {0, 1, 2}) {
      streams.insert(streams.end(), sections[stream], stream);
    }
    for (int64_t pair = 0; node_.flag("mrope_layout") && pair < std::ssize(streams); ++pair) {
      streams[pair] = pair / 3 < sections[pair % 3] ? pair % 3 : 0;
    }
    return streams;
  }

  Values turned(Value cosines, Value sines) const {
    const Term x = heads();
    const int64_t width = node_.flag("rotary_embedding_dim")
                              ? positive_attribute(node_, "rotary_embedding_dim")
                              : x.shape()[3];
    require(may_equal(cosines.shape()[3], width),
            "the caches must have a column for each pair of the ", width,
            " channels to turn, but are ", cosines_.type());
    const Term y(builder_,
                 builder_.op("rotary", {x, cosines, sines}, {{"interleaved", is_interleaved_}}));
    return {given_.rank() == 3 ? merge_heads(y, front_) : y};
  }

  Node node_;
  Builder builder_;
  Term given_;
  Term front_;  ///< The batch and the number of tokens.
  Term cosines_;
  Term sines_;
  bool is_interleaved_;
};

}  // namespace

Ops rotary_ops() {
  return {
      {.name = "RotaryEmbedding",
       .inputs = 4,
       .attributes = "interleaved is_packed_batching num_heads rotary_embedding_dim scale",
       .lower = [](Node node,
                   Builder builder) { return RotaryEmbedding(node, builder).lower_plain(); }},
      {.name = "MRotaryEmbedding",
       .inputs = 4,
       .attributes = "interleaved is_packed_batching mrope_layout mrope_section num_heads "
                     "rotary_embedding_dim scale",
       .lower = [](Node node,
                   Builder builder) { return RotaryEmbedding(node, builder).lower_multimodal(); }},
  };
}

}  // namespace hexrun::microsoft
