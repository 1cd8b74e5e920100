// The `paddle` op set.
#include "families.hpp"

const hxr_plugin* hexrun_plugin(const hxr_host* host) {
  using namespace hexrun::paddle;
  return hexrun::sdk::describe_plugin(host, [] {
    static const hexrun::sdk::OpSet ops(
        "paddle", 1, {activation_ops(),  arithmetic_ops(), convolution_ops(),   creation_ops(),
                      dense_ops(),       indexing_ops(),   normalization_ops(), quantization_ops(),
                      recurrent_ops(),   reduction_ops(),  resampling_ops(),    shape_ops(),
                      xpu_ops(),         anchor_ops(),     array_ops(),         box_ops(),
                      geometry_ops(),    proposal_ops(),   region_ops(),        sequence_ops(),
                      suppression_ops(), pattern_ops(),    random_ops(),        sampling_ops(),
                      head_ops(),        ragged_ops(),     beam_ops(),          matrix_ops(),
                      tagging_ops(),     algebra_ops(),    diagonal_ops(),      list_ops(),
                      loss_ops(),        ranking_ops(),    scattering_ops(),    search_ops(),
                      special_ops()});
    return hexrun::sdk::PluginContents{.name = "opset-paddle",
                                       .description = "Lowers PaddlePaddle's operators",
                                       .op_sets = {ops.get()}};
  });
}
