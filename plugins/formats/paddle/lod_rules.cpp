#include "lod_rules.hpp"

namespace hexrun::paddle {
namespace {

using Words = std::vector<std::string_view>;

struct Rule {
  Words reads;
  Words makes;
  Words sources;
};

const Rule& rule_of(const Operator& op) {
  static const Rule usual{.sources = {"X", "Input", "Ids"}};
  static const Rule proposals{.makes = {"RpnRois", "RpnRoiProbs"}};
  static const Rule suppression{{"BBoxes"}, {"Out", "Index"}};
  static const std::map<std::string_view, Rule> rules{
      {"beam_search", {{"scores"}, {"selected_ids", "selected_scores"}}},
      {"beam_search_decode", {.makes = {"SentenceIds", "SentenceScores"}}},
      {"box_clip", {{"Input"}, {}, {"Input"}}},
      {"box_coder", {.sources = {"TargetBox"}}},
      {"collect_fpn_proposals", {{"MultiLevelRois"}, {"FpnRois"}}},
      {"crf_decoding", {{"Emission"}, {}, {"Emission"}}},
      {"ctc_align", {{"Input"}, {"Output"}}},
      {"distribute_fpn_proposals", {{"FpnRois"}, {"MultiFpnRois"}}},
      {"generate_proposals", proposals},
      {"generate_proposals_v2", proposals},
      {"gru", {{"Input"}, {}, {"Input"}}},
      {"im2sequence", {.makes = {"Out"}}},
      {"lod_reset", {{"X", "Y"}, {"Out"}}},
      {"lstm", {{"Input"}, {}, {"Input"}}},
      {"matrix_nms", {.makes = {"Out", "Index"}}},
      {"merge_lod_tensor", {{"X", "InTrue", "InFalse"}, {"Out"}}},
      {"multiclass_nms", suppression},
      {"multiclass_nms2", suppression},
      {"multiclass_nms3", suppression},
      {"read_from_array", {.makes = {"Out"}}},
      {"print", {.sources = {"In"}}},
      {"retinanet_detection_output", {.makes = {"Out"}}},
      {"roi_align", {.reads = {"ROIs"}}},
      {"roi_pool", {.reads = {"ROIs"}}},
      {"roi_perspective_transform", {{"ROIs"}, {}, {"ROIs"}}},
      {"sequence_concat", {{"X"}, {"Out"}}},
      {"sequence_conv", {{"X"}, {}, {"X"}}},
      {"sequence_expand_as", {{"Y"}, {"Out"}}},
      {"sequence_pad", {.reads = {"X"}}},
      {"sequence_reshape", {{"X"}, {"Out"}}},
      {"sequence_reverse", {{"X"}, {}, {"X"}}},
      {"sequence_unpad", {.makes = {"Out"}}},
      {"split_lod_tensor", {{"X"}, {"OutTrue", "OutFalse"}}},
      {"sequence_expand", {{"X", "Y"}, {"Out"}}},
      {"sequence_pool", {{"X"}, {"Out"}}},
      {"sequence_softmax", {{"X"}, {}, {"X"}}},
      {"write_to_array", {.reads = {"X"}}},
      // These give the first axis another meaning.
      {"arg_max", {}},
      {"arg_min", {}},
      {"fill_constant_batch_size_like", {.reads = {"Input"}}},
      {"gather", {}},
      {"gather_nd", {}},
      {"unique", {}},
      {"unique_with_counts", {}},
      {"lod_array_length", {}},
      {"shape", {}},
      {"tensor_array_to_tensor", {}},
      {"transpose", {}},
      {"transpose2", {}},
  };
  const auto found = rules.find(op.type);
  return found != rules.end() ? found->second : usual;
}

}  // namespace

bool reads_lod(const Operator& op, std::string_view input_slot) {
  return std::ranges::count(rule_of(op).reads, input_slot) > 0;
}

bool makes_lod(const Operator& op, std::string_view output_slot) {
  return std::ranges::count(rule_of(op).makes, output_slot) > 0;
}

std::vector<std::string_view> lod_sources(const Operator& op) { return rule_of(op).sources; }

}  // namespace hexrun::paddle
