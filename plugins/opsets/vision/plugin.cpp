// The `vision` op set: what comes before and after a picture's model.
#include "common/tuned.hpp"
#include "families.hpp"
#include "host_threads.hpp"

const hxr_plugin* hexrun_plugin(const hxr_host* host) {
  using namespace hexrun::vision;
  using hexrun::base::tuned;
  return hexrun::sdk::describe_plugin(host, [] {
    HostThreads::install();
    static const hexrun::sdk::OpSet set("vision", 1,
                                        {
                                            tuned(box_ops()),
                                            tuned(class_ops()),
                                            tuned(ctc_ops()),
                                            tuned(decode_and_encode_ops()),
                                            tuned(drawing_ops()),
                                            tuned(mask_ops()),
                                            tuned(normalize_ops()),
                                            tuned(resize_and_crop_ops()),
                                            tuned(text_regions_ops()),
                                        });
    return hexrun::sdk::PluginContents{
        .name = "opset-vision",
        .description = "Prepares pictures, and reads models' answers",
        .op_sets = {set.get()}};
  });
}
