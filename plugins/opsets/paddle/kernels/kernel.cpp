#include "kernels/kernel.hpp"

#include "hexrun/limits.hpp"

namespace hexrun::paddle {
namespace {

/// The input slots that the kernels of Paddle's own operators read. A kernel reads some only for
/// some data, so they cannot be noted as a lowering's are.
const std::map<std::string_view, std::vector<std::string>>& kernel_inputs() {
  static const std::map<std::string_view, std::vector<std::string>> slots{
      {"anchor_generator", {"Input"}},
      {"beam_search", {"pre_ids", "pre_scores", "ids", "scores"}},
      {"beam_search_decode", {"Ids", "Scores"}},
      {"box_clip", {"Input", "ImInfo"}},
      {"box_coder", {"PriorBox", "PriorBoxVar", "TargetBox"}},
      {"collect_fpn_proposals", {"MultiLevelRois", "MultiLevelScores", "MultiLevelRoIsNum"}},
      {"crf_decoding", {"Emission", "Transition", "Label", "Length"}},
      {"ctc_align", {"Input", "InputLength"}},
      {"density_prior_box", {"Input", "Image"}},
      {"distribute_fpn_proposals", {"FpnRois", "RoisNum"}},
      {"generate_proposals", {"Scores", "BboxDeltas", "ImInfo", "Anchors", "Variances"}},
      {"generate_proposals_v2", {"Scores", "BboxDeltas", "ImShape", "Anchors", "Variances"}},
      {"lod_reset", {"X", "Y"}},
      {"matrix_nms", {"BBoxes", "Scores"}},
      {"merge_lod_tensor", {"X", "Mask", "InTrue", "InFalse"}},
      {"multiclass_nms", {"BBoxes", "Scores", "RoisNum"}},
      {"multiclass_nms2", {"BBoxes", "Scores", "RoisNum"}},
      {"multiclass_nms3", {"BBoxes", "Scores", "RoisNum"}},
      {"nms", {"Boxes"}},
      {"prior_box", {"Input", "Image"}},
      {"retinanet_detection_output", {"BBoxes", "Scores", "Anchors", "ImInfo"}},
      {"roi_perspective_transform", {"X", "ROIs", "RoisNum"}},
      {"sequence_concat", {"X"}},
      {"sequence_expand", {"X", "Y"}},
      {"sequence_expand_as", {"X", "Y"}},
      {"sequence_pad", {"X", "PadValue"}},
      {"sequence_pool", {"X"}},
      {"sequence_reshape", {"X"}},
      {"sequence_reverse", {"X"}},
      {"sequence_softmax", {"X"}},
      {"sequence_unpad", {"X", "Length"}},
      {"split_lod_tensor", {"X", "Mask"}},
      {"viterbi_decode", {"Input", "Transition", "Length"}},
  };
  return slots;
}

}  // namespace

TensorView Operands::tensor(std::string_view slot, size_t index) const {
  const std::vector<size_t> places = input_places(slot);
  require(index < places.size(), "input '", slot, "' needs at least ", index + 1,
          " tensors, but has ", places.size());
  return inputs_[places[index]];
}

TensorView Operands::expect(std::string_view slot, hxr_dtype dtype, const Shape& shape,
                            size_t index) const {
  const TensorView found = tensor(slot, index);
  require(may_match(found.shape(), shape), "input '", slot, "' must have rank ", shape.size(),
          " and the shape ", shape, ", but is ", found);
  supported_if(found.dtype == dtype, "input '", slot, "' is implemented only for ", name_of(dtype),
               ", but is ", found);
  return found;
}

Shape Operands::integers(std::string_view slot, size_t index) const {
  const TensorView found = tensor(slot, index);
  require(!is_float(found.dtype), "input '", slot, "' must hold integers, but is ", found);
  return found.to_vector<int64_t>();
}

Lod Operands::lod(std::string_view slot, size_t index) const {
  const TensorView rows = tensor(slot, index);
  Lod levels = unpack_lod(tensor(text(slot, "@lod"), index).elements<const int64_t>());
  if (!lod_fits(levels, rows)) {
    return {};
  }
  in_context([&] { check_lod(levels, rows); }, slot);
  return levels;
}

Shape Operands::sequences(std::string_view slot, std::string_view counts_slot, size_t index) const {
  if (counts_slot.empty() || !has(counts_slot)) {
    const Lod levels = lod(slot, index);
    require(!levels.empty(), "input '", slot,
            "' has no LoD; give the offsets of the model's input, as with --lod");
    return levels.back();
  }
  const int64_t rows = tensor(slot, index).dims[0];
  Shape offsets{0};
  for (const int64_t count : integers(counts_slot, index)) {
    require(count >= 0 && count <= rows - offsets.back(), "input '", counts_slot,
            "' must hold counts that add up to the ", rows, " rows of '", slot, "', but has ",
            count, " after a total of ", offsets.back());
    offsets.push_back(offsets.back() + count);
  }
  require(offsets.back() == rows, "input '", counts_slot, "' must hold counts that add up to the ",
          rows, " rows of '", slot, "', but they add up to ", offsets.back());
  return offsets;
}

void Run::emit(std::string_view slot, const TensorView& result, size_t index) const {
  const std::vector<size_t> places = output_places(slot);
  if (index < places.size()) {
    const size_t place = places[index];
    const TensorView target = call_.get()->outputs[place] != nullptr
                                  ? call_.output(place)
                                  : call_.allocate_output(place, result);
    require(target.dtype == result.dtype && target.size() == result.size(), "output '", slot,
            "' was inferred as ", target, ", but the result is ", result);
    std::copy_n(static_cast<const std::byte*>(result.data), result.bytes(),
                static_cast<std::byte*>(target.data));
    missing_[place] = nullptr;
  }
}

void Run::check_complete() const {
  for (const char* slot : missing_) {
    require(slot == nullptr, "output '", slot, "' lists more tensors than the operator gives");
  }
}

void Run::emit_lod(std::string_view slot, const Lod& lod, size_t index) const {
  const Shape packed = pack_lod(lod);
  emit(text(slot, "@lod"), {std::ssize(packed)}, packed, index);
}

void Run::emit_counts(std::string_view slot, const Shape& offsets, size_t index) const {
  std::vector<int32_t> counts;
  for (size_t i = 1; i < offsets.size(); ++i) {
    counts.push_back(static_cast<int32_t>(offsets[i] - offsets[i - 1]));
  }
  emit(slot, {std::ssize(counts)}, counts, index);
}

void check_result_size(hxr_dtype dtype, Shape shape) {
  std::ranges::replace(shape, 0, 1);
  require(count_bytes(dtype, shape) <= kMaxTensorBytes, "the result of ", shape,
          " takes more than ", kMaxTensorBytes >> 30, " GiB, which is the limit");
}

Type with_open_rows(const TensorView& tensor) {
  Type type = tensor;
  require(!type.shape.empty(), "the input must have rank 1 or more, but is a scalar");
  type.shape[0] = kAny;
  return type;
}

sdk::Types types_by_slot(Node node, const Signature& signature) {
  if (const auto slots = kernel_inputs().find(node.op()); slots != kernel_inputs().end()) {
    Slots(node).refuse_inputs_beyond(slots->second);
  }
  sdk::Types types;
  for (const std::string_view slot : node.strings("@outputs")) {
    supported_if(slot.ends_with("@lod") || signature.contains(slot), "output '", slot,
                 "' is not implemented");
    types.push_back(slot.ends_with("@lod") ? Type(HXR_I64, {kAny}) : signature.at(slot));
  }
  return types;
}

}  // namespace hexrun::paddle
