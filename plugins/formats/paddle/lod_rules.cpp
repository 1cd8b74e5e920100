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
      {"box_clip", {{"Input"}, {}, {"Input"}}},
      {"box_coder", {.sources = {"TargetBox"}}},
      {"collect_fpn_proposals", {{"MultiLevelRois"}, {"FpnRois"}}},
      {"crf_decoding", {{"Emission"}, {}, {"Emission"}}},
      {"distribute_fpn_proposals", {{"FpnRois"}, {"MultiFpnRois"}}},
      {"generate_proposals", proposals},
      {"generate_proposals_v2", proposals},
      {"gru", {{"Input"}, {}, {"Input"}}},
      {"lod_reset", {{"X", "Y"}, {"Out"}}},
      {"multiclass_nms", suppression},
      {"multiclass_nms2", suppression},
      {"multiclass_nms3", suppression},
      {"read_from_array", {.makes = {"Out"}}},
      {"roi_align", {.reads = {"ROIs"}}},
      {"sequence_expand", {{"X", "Y"}, {"Out"}}},
      {"sequence_pool", {{"X"}, {"Out"}}},
      {"sequence_softmax", {{"X"}, {}, {"X"}}},
      {"write_to_array", {.reads = {"X"}}},
      // These give the first axis another meaning.
      {"arg_max", {}},
      {"fill_constant_batch_size_like", {.reads = {"Input"}}},
      {"gather", {}},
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
