// The ONNX format.
#include "import.hpp"

namespace hexrun::onnx {
namespace {

std::string_view bytes_of(const hxr_source* source) {
  return {static_cast<const char*>(source->bytes), source->size};
}

int32_t probe(const hxr_source* source) {
  if (looks_like_model(bytes_of(source))) {
    return HXR_PROBE_YES;
  }
  // Writers put the IR version first, whose key is the byte 8.
  const bool named = source->path != nullptr && std::string_view(source->path).ends_with(".onnx");
  return named || bytes_of(source).starts_with('\x08') ? HXR_PROBE_PERHAPS : HXR_PROBE_NO;
}

hxr_status read(const hxr_source* source, hxr_builder* builder) {
  return sdk::guard([&] {
    if (source->params != nullptr) {
      fail(HXR_ERROR_USAGE, "an ONNX model names its own weight files, so it takes no --params");
    }
    import_model(parse_model(bytes_of(source)), *source, sdk::Builder(builder));
  });
}

constexpr hxr_format kFormat{sizeof(hxr_format), "onnx", probe, read};

}  // namespace
}  // namespace hexrun::onnx

const hxr_plugin* hexrun_plugin(const hxr_host* host) {
  return hexrun::sdk::describe_plugin(host, [] {
    return hexrun::sdk::PluginContents{.name = "format-onnx",
                                       .description = "Reads ONNX models",
                                       .format = &hexrun::onnx::kFormat};
  });
}
