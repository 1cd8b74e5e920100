#include "loader/model.hpp"

#include "base/boundary.hpp"
#include "internal/suggestion.hpp"
#include "ir/verify.hpp"
#include "loader/builder.hpp"
#include "loader/source.hpp"

namespace hexrun::core {
namespace {

namespace fs = std::filesystem;

struct FormatGuess {
  const hxr_format* format = nullptr;
  int32_t confidence = HXR_PROBE_NO;
};

FormatGuess guess_format(const Registry& registry, const Source& source) {
  FormatGuess best;
  for (const hxr_format* format : registry.formats()) {
    const int32_t confidence = format->probe(&source);
    best = confidence > best.confidence ? FormatGuess{format, confidence} : best;
  }
  return best;
}

std::string installed_formats(const Registry& registry) {
  std::vector<std::string> names;
  for (const hxr_format* format : registry.formats()) {
    names.emplace_back(format->name);
  }
  return text("the installed formats (", names.empty() ? "there is none" : join(names),
              "); see 'hexrun plugins'");
}

int32_t confidence_in(const Registry& registry, const fs::path& file) {
  try {
    return guess_format(registry, Source(file)).confidence;
  } catch (const Error&) {
    return HXR_PROBE_NO;  // A folder or an unreadable file, which may well not be the model.
  }
}

fs::path find_in_folder(const Registry& registry, const fs::path& folder) {
  std::map<int32_t, std::set<std::string>, std::greater<>> by_confidence;
  std::error_code failure;
  for (const auto& entry : fs::directory_iterator(folder, failure)) {
    by_confidence[confidence_in(registry, entry.path())].insert(entry.path().filename());
  }
  require(!failure, failure.message());
  by_confidence.erase(HXR_PROBE_NO);
  require(!by_confidence.empty(), "the folder has no model in any of ",
          installed_formats(registry));
  const std::set<std::string>& names = by_confidence.begin()->second;
  require(names.size() == 1, "the folder has several models (", join(names), "); name one");
  return folder / *names.begin();
}

std::vector<size_t> ports_of(const Graph& graph) {
  std::set<const Value*> offsets;
  std::ranges::transform(graph.inputs(), std::inserter(offsets, offsets.end()), &Value::lod);
  std::vector<size_t> ports;
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    if (!offsets.contains(graph.inputs()[i])) {
      ports.push_back(i);
    }
  }
  return ports;
}

Model read_source(const std::shared_ptr<const Registry>& registry, Source&& source,
                  const OptionalPath& params) {
  source.check_downloaded();
  if (params) {
    source.add_params(*params);
  }
  const hxr_format* format = guess_format(*registry, source).format;
  if (format == nullptr) {
    fail(HXR_ERROR_INVALID, "the file is not a model in any of ", installed_formats(*registry));
  }
  auto graph = std::make_unique<Graph>();
  Builder builder(*graph, {.registry = registry.get(), .source = &source, .makes_model = true});
  check(format->read(&source, &builder));
  Model model = model_of(registry, std::move(graph));
  model.path = or_empty(source.path);
  model.format = format->name;
  model.files = source.file_names();
  return model;
}

}  // namespace

Model model_of(const std::shared_ptr<const Registry>& registry, std::unique_ptr<Graph> graph) {
  require(!graph->outputs().empty(), "the model has no outputs");
  verify(*graph);
  Model model{.registry = registry, .ports = ports_of(*graph)};
  for (const Value& value : graph->values()) {
    if (value.optional_input) {
      model.defaults.push_back(&value);
    }
  }
  model.graph = std::move(graph);
  return model;
}

Model read_model(const std::shared_ptr<const Registry>& registry, const fs::path& path,
                 const OptionalPath& params) {
  std::error_code ignored;
  fs::path file = path;
  if (fs::is_directory(path, ignored)) {
    file = in_file([&] { return find_in_folder(*registry, path); }, path);
  }
  return in_file([&] { return read_source(registry, Source(file), params); }, file);
}

Model read_model(const std::shared_ptr<const Registry>& registry, std::span<const std::byte> bytes,
                 const OptionalPath& folder, const OptionalPath& params) {
  return in_context([&] { return read_source(registry, Source(bytes, folder), params); },
                    "cannot load the model from memory");
}

Model build_model(const std::shared_ptr<const Registry>& registry,
                  const std::function<void(hxr_builder*)>& fill) {
  auto graph = std::make_unique<Graph>();
  Builder builder(*graph, {.registry = registry.get(), .makes_model = true});
  fill(&builder);
  Model model = model_of(registry, std::move(graph));
  model.format = "builder";
  return model;
}

size_t find_input(const Model& model, std::string_view name) {
  std::vector<std::string> names;
  for (size_t port = 0; port < model.ports.size(); ++port) {
    if (names.emplace_back(model.input(port).name()) == name) {
      return port;
    }
  }
  fail(HXR_ERROR_INVALID, "the model has no input '", name, "'", suggestion(name, names),
       " Its inputs: ", names.empty() ? "none" : join(names), ".");
}

}  // namespace hexrun::core
