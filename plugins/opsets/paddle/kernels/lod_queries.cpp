// Helpers that read a LoD tensor's offsets or sizes, for the lowerings and the reader.
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

using sdk::Call;
using sdk::Inputs;
using sdk::Types;

/// Returns the innermost level of the packed offsets in input 0, or nothing if they do not fit the
/// number of rows in input 1.
std::optional<Shape> offsets_of(Call call) {
  const Lod lod = unpack_lod(call.input(0).elements<const int64_t>());
  const Shape rows = call.inputs().extents(1);
  require(rows.size() == 1 && rows[0] >= 0 && rows[0] <= kMaxElements,
          "the ragged tensor must have an axis of rows, but its first dimension is ", rows);
  const TensorView tensor(HXR_F32, rows);
  if (!lod_fits(lod, tensor)) {
    return std::nullopt;
  }
  check_lod(lod, tensor);
  return lod.back();
}

/// Gives the first row and the length of each sequence.
void run_lod_spans(Node /*node*/, Call call) {
  const std::optional<Shape> offsets = offsets_of(call);
  if (!offsets) {
    fail(HXR_ERROR_INVALID,
         "the input has no LoD; give the offsets of the model's input, as with --lod");
  }
  int64_t* out = call.allocate_output(0, {HXR_I64, Shape{std::ssize(*offsets) - 1, 2}})
                     .elements<int64_t>()
                     .data();
  for (size_t i = 1; i < offsets->size(); ++i) {
    *out++ = (*offsets)[i - 1];
    *out++ = (*offsets)[i] - (*offsets)[i - 1];
  }
}

/// Gives the number of sequences or, for a tensor with no LoD, the number of rows.
void run_batch_size(Node /*node*/, Call call) {
  const std::optional<Shape> offsets = offsets_of(call);
  call.output().elements<int64_t>()[0] =
      offsets ? std::ssize(*offsets) - 1 : call.inputs().extents(1)[0];
}

void run_none_empty(Node node, Call call) {
  bool all = true;
  for (size_t i = 0; i < node.num_inputs(); ++i) {
    all = all && call.input(i).size() > 0;
  }
  call.output().elements<bool>()[0] = all;
}

template <hxr_dtype Element, int64_t... Extents>
Types always(Node /*node*/, Inputs /*inputs*/) {
  return {{Element, {Extents...}}};
}

}  // namespace

Ops lod_queries_kernels() {
  return tuned({
      {.name = "lod_spans",
       .inputs = 2,
       .flags = HXR_OP_DATA_SIZED,
       .infer = always<HXR_I64, kAny, 2>,
       .run = run_lod_spans},
      {.name = "batch_size", .inputs = 2, .infer = always<HXR_I64, 1>, .run = run_batch_size},
      {.name = "none_empty",
       .inputs = {0, HXR_UNLIMITED},
       .flags = HXR_OP_READS_ONLY_SHAPES,
       .infer = always<HXR_BOOL>,
       .run = run_none_empty},
  });
}

}  // namespace hexrun::paddle
