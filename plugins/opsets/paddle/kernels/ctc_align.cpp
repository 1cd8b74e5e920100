// `ctc_align`: the collapsing step of greedy CTC decoding (Graves and others, "Connectionist
// Temporal Classification", 2006). It merges repeated tags, and then drops the blank:
//
//   a a - a b b -  becomes  a a b
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

/// The input is [rows, 1] with offsets, or [batch, time] with an InputLength.
Signature infer_align(const Operands& in) {
  const TensorView x = in.tensor("Input");
  require(x.rank == 2 && (x.dtype == HXR_I32 || x.dtype == HXR_I64),
          "input 'Input' must be a matrix of i32 or i64, but is ", x);
  return {{"Output", in.has("InputLength") ? Type(x) : Type(x.dtype, {kAny, 1})},
          {"OutputLength", {x.dtype, {x.dims[0], 1}}}};
}

void emit_tags(const Run& run, std::string_view slot, const Shape& shape, const Shape& tags) {
  if (run.tensor("Input").dtype == HXR_I64) {
    run.emit(slot, shape, tags);
  } else {
    run.emit(slot, shape, std::vector<int32_t>(tags.begin(), tags.end()));
  }
}

void keep_tags(const Run& run, Dims tags, Shape& kept) {
  const int64_t blank = run.integer("blank", 0);
  const bool merges = run.flag("merge_repeated", true);
  for (size_t i = 0; i < tags.size(); ++i) {
    if (tags[i] != blank && !(merges && i > 0 && tags[i] == tags[i - 1])) {
      kept.push_back(tags[i]);
    }
  }
}

void align_padded(const Run& run, Dims tags) {
  const Shape shape = run.tensor("Input").copy_shape();
  Shape lengths = run.integers("InputLength");
  require(std::ssize(lengths) == shape[0], "input 'InputLength' must have an entry for each of ",
          shape[0], " sequences, but has ", lengths.size());
  Shape kept;
  for (int64_t i = 0; i < shape[0]; ++i) {
    require(lengths[i] >= 0 && lengths[i] <= shape[1],
            "input 'InputLength' must hold values from 0 to ", shape[1], ", but holds ",
            lengths[i]);
    keep_tags(run, tags.subspan(i * shape[1], lengths[i]), kept);
    lengths[i] = std::ssize(kept) - i * shape[1];
    kept.resize((i + 1) * shape[1], run.integer("padding_value", 0));
  }
  emit_tags(run, "Output", shape, kept);
  emit_tags(run, "OutputLength", {shape[0], 1}, lengths);
  run.emit_lod("Output", {});
}

/// The ragged form says that nothing is left with a single -1.
void run_align(const Run& run) {
  const Shape tags = run.integers("Input");
  if (run.has("InputLength")) {
    align_padded(run, tags);
    return;
  }
  const Shape given = run.sequences("Input");
  require(std::ssize(tags) == given.back(),
          "input 'Input' must have one element in each row, but is ", run.tensor("Input"));
  Shape kept;
  Shape offsets{0};
  for (size_t i = 1; i < given.size(); ++i) {
    keep_tags(run, Dims(tags).subspan(given[i - 1], given[i] - given[i - 1]), kept);
    offsets.push_back(std::ssize(kept));
  }
  kept.resize(std::max<size_t>(kept.size(), 1), -1);
  emit_tags(run, "Output", {std::ssize(kept), 1}, kept);
  run.emit_lod("Output", {offsets});
}

}  // namespace

Ops ctc_align_kernels() {
  return {
      kernel<infer_align, run_align>("ctc_align"),
  };
}

}  // namespace hexrun::paddle
