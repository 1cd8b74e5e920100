// A model as its format read it or an application built it, before any lowering.
#pragma once

#include <optional>

#include "ir/graph.hpp"
#include "loader/registry.hpp"

namespace hexrun::core {

struct Model {
  std::shared_ptr<const Registry> registry;
  std::string path;  ///< Empty for a model from memory.
  std::string format;
  std::unique_ptr<const Graph> graph;
  std::vector<size_t> ports;  ///< The graph's inputs that users see. The others hold their offsets.
  std::vector<const Value*> defaults;  ///< The constants that optional inputs may replace.
  std::vector<std::string> files;      ///< All that it was read from.

  const Value& input(size_t port) const { return *graph->inputs()[ports[port]]; }
  const Tensor& declared(size_t port) const {
    return input(port).suggested ? *input(port).suggested : input(port).known;
  }
};

using OptionalPath = std::optional<std::filesystem::path>;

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
