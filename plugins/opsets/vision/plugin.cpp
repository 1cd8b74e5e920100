// The `vision` op set: what comes before and after a picture's model.
#include "families.hpp"
#include "host_threads.hpp"

const hxr_plugin* hexrun_plugin(const hxr_host* host) {
  using namespace hexrun::vision;
  return hexrun::sdk::describe_plugin(host, [] {
    HostThreads::install();
    static const hexrun::sdk::OpSet set("vision", 1,
                                        {
                                            box_ops(),
                                            class_ops(),
                                            ctc_ops(),
                                            decode_and_encode_ops(),
                                            drawing_ops(),
                                            mask_ops(),
                                            normalize_ops(),
                                            resize_and_crop_ops(),
                                            text_regions_ops(),
                                        });
    return hexrun::sdk::PluginContents{
        .name = "opset-vision",
        .description = "Prepares pictures, and reads models' answers",
        .op_sets = {set.get()}};
  });
}
