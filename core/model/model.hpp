// A model as its format read it, before any lowering.
#pragma once

#include <optional>

#include "graph/graph.hpp"
#include "plugins/registry.hpp"

namespace hexrun::core {

struct Model {
  std::shared_ptr<const Registry> registry;
  std::string path;  ///< Empty for a model from memory.
  std::string format;
  std::unique_ptr<const Graph> graph;
};

/// `path` is a file, or a folder that holds one model.
Model read_model(const std::shared_ptr<const Registry>& registry,
                 const std::filesystem::path& path);

Model read_model(const std::shared_ptr<const Registry>& registry, std::span<const std::byte> bytes,
                 std::optional<std::filesystem::path> folder);

size_t find_input(const Model& model, std::string_view name);

}  // namespace hexrun::core
