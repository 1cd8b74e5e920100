// A model as its format read it or an application built it, before any lowering.
#pragma once

#include <optional>

#include "base/disk_cache.hpp"
#include "ir/graph.hpp"
#include "loader/registry.hpp"

namespace hexrun::core {

inline constexpr int64_t kLargestBucket = 65'536;

constexpr bool is_bucket(int64_t size) { return size >= 1 && size <= kLargestBucket; }

/// The options with which a package was compiled, and what else it has besides its graphs.
struct PackageSettings {
  std::vector<std::string> devices;
  std::vector<std::string> device_options;
  std::string precision;
  bool optimize = true;
  std::vector<int64_t> buckets;
  std::map<std::string, std::string> node_pins;
  std::map<std::string, std::string> operator_pins;
  std::map<std::string, std::array<double, 2>> ranges;  ///< For the parts that runs compile.
  std::shared_ptr<PackagedEntries> cache = std::make_shared<PackagedEntries>();

  /// For each ragged output, the place of the later output that holds its offsets.
  std::map<size_t, size_t> output_lods;
};

struct Model {
  std::shared_ptr<const Registry> registry;
  std::string path;  ///< Empty for a model from memory.
  std::string format;
  std::unique_ptr<const Graph> graph;
  std::vector<size_t> ports;  ///< The graph's inputs that users see. The others hold their offsets.
  std::vector<const Value*> defaults;  ///< The constants that optional inputs may replace.
  std::vector<std::string> files;      ///< All that it was read from.
  std::optional<PackageSettings> package;

  /// Whether one of a package's outputs is only there for another's offsets.
  bool holds_offsets(size_t output) const {
    return package && std::ranges::any_of(package->output_lods, [&](const auto& entry) {
             return entry.second == output;
           });
  }

  const Value& input(size_t port) const { return *graph->inputs()[ports[port]]; }
  const Tensor& declared(size_t port) const {
    return input(port).suggested ? *input(port).suggested : input(port).known;
  }
};

using OptionalPath = std::optional<std::filesystem::path>;

/// Checks a graph that has been read or built, and finds its ports.
Model model_of(const std::shared_ptr<const Registry>& registry, std::unique_ptr<Graph> graph);

/// Calls `action`, which reads the file, and names that in any Error from it.
template <class Action>
auto in_file(const Action& action, const std::filesystem::path& file) {
  try {
    return action();
  } catch (const Error& error) {
    throw error.with_message(text("cannot load '", file.string(), "': ", error.what()))
        .with_field(&ErrorFields::file, file.string());
  }
}

/// `path` is a file, or a folder that holds one model.
Model read_model(const std::shared_ptr<const Registry>& registry, const std::filesystem::path& path,
                 const OptionalPath& params);

Model read_model(const std::shared_ptr<const Registry>& registry, std::span<const std::byte> bytes,
                 const OptionalPath& folder, const OptionalPath& params);

/// `fill` adds the model's inputs, constants, nodes and outputs.
Model build_model(const std::shared_ptr<const Registry>& registry,
                  const std::function<void(hxr_builder*)>& fill);

size_t find_input(const Model& model, std::string_view name);

}  // namespace hexrun::core
