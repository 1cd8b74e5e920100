// The Paddle format: tells the three kinds of program apart, and pairs each with its weights.
#include <filesystem>

#include "weights.hpp"

namespace hexrun::paddle {
namespace {

namespace fs = std::filesystem;

std::string_view bytes_of(const hxr_source& source) {
  return {static_cast<const char*>(source.bytes), source.size};
}

fs::path name_of(const hxr_source& source) {
  return fs::path(source.path != nullptr ? source.path : "").filename();
}

bool is_weight_file(const hxr_source& source) {
  return looks_like_weights(bytes_of(source)) || name_of(source).extension() == ".pdiparams";
}

std::optional<WeightFile> first_of(const hxr_source& source,
                                   std::initializer_list<fs::path> names) {
  for (const fs::path& name : names) {
    if (const auto bytes = source.path != nullptr ? sibling(source, name) : std::nullopt) {
      return WeightFile{name, *bytes};
    }
  }
  return std::nullopt;
}

Program parse_graph_file(std::string_view bytes, const fs::path& name) {
  return looks_like_pir(bytes) || name.extension() == ".json" ? parse_pir(bytes)
                                                              : parse_program_desc(bytes);
}

Program read_from_weights(const hxr_source& source) {
  const fs::path name = name_of(source);
  const auto renamed = [&](const char* extension) {
    return fs::path(name).replace_extension(extension);
  };
  const auto graph =
      first_of(source, {renamed(".json"), renamed(".pdmodel"), "__model__", "model"});
  if (!graph) {
    fail(HXR_ERROR_INVALID,
         "the file holds Paddle's weights, but no program is beside it; give the program as "
         "--model");
  }
  Program program = in_context([&] { return parse_graph_file(graph->bytes, graph->name); },
                               "the program '", graph->name, "'");
  const bool is_one_of_many = program.blocks[0].variables.contains(name.string());
  read_weights(program,
               is_one_of_many ? std::nullopt : std::optional(WeightFile{name, bytes_of(source)}),
               source);
  return program;
}

Program read_program(const hxr_source& source) {
  const std::string_view bytes = bytes_of(source);
  const fs::path name = name_of(source);
  require(!looks_like_checkpoint(bytes),
          "the file is a training checkpoint, which has no program; "
          "export the model for inference, with paddle.jit.save");
  const bool is_lite = looks_like_naive_buffer(bytes) || name.extension() == ".nb";
  if (source.params != nullptr && (is_lite || is_weight_file(source))) {
    fail(HXR_ERROR_USAGE, "the file holds weights itself, so it takes no --params");
  }
  if (is_lite) {
    return parse_naive_buffer(bytes);
  }
  if (is_weight_file(source)) {
    return read_from_weights(source);
  }
  Program program = parse_graph_file(bytes, name);
  read_weights(program,
               source.params != nullptr
                   ? WeightFile{name_of(*source.params), bytes_of(*source.params)}
                   : first_of(source, {fs::path(name).replace_extension(".pdiparams"), "__params__",
                                       "params", "weights"}),
               source);
  return program;
}

int32_t confidence_in(const hxr_source& source) {
  const std::string_view bytes = bytes_of(source);
  if (looks_like_program_desc(bytes) || looks_like_pir(bytes)) {
    return HXR_PROBE_YES;
  }
  if (looks_like_naive_buffer(bytes)) {
    // A file of raw weights often starts as the older layouts do, with zeros.
    return bytes[0] == 2 ? HXR_PROBE_YES : HXR_PROBE_PERHAPS;
  }
  const fs::path name = name_of(source);
  const bool named = name == "__model__" || name.extension() == ".pdmodel" ||
                     name.extension() == ".nb" ||
                     (name.extension() == ".pdparams" && looks_like_checkpoint(bytes));
  return named || is_weight_file(source) ? HXR_PROBE_PERHAPS : HXR_PROBE_NO;
}

int32_t probe(const hxr_source* source) {
  int32_t confidence = HXR_PROBE_NO;
  sdk::guard([&] { confidence = confidence_in(*source); });
  return confidence;
}

hxr_status read(const hxr_source* source, hxr_builder* builder) {
  return sdk::guard([&] { import_program(read_program(*source), sdk::Builder(builder)); });
}

constexpr hxr_format kFormat{sizeof(hxr_format), "paddle", probe, read};

}  // namespace
}  // namespace hexrun::paddle

const hxr_plugin* hexrun_plugin(const hxr_host* host) {
  return hexrun::sdk::describe_plugin(host, [] {
    return hexrun::sdk::PluginContents{.name = "format-paddle",
                                       .description = "Reads PaddlePaddle and Paddle-Lite models",
                                       .format = &hexrun::paddle::kFormat};
  });
}
