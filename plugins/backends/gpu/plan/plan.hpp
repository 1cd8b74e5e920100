// What a program does at one set of shapes, with places but no addresses yet.
#pragma once

#include "common/table.hpp"
#include "gpu/ops/fusion.hpp"
#include "gpu/runtime/engine.hpp"

namespace hexrun::gpu {

/// The memory that views are of: a part of the arena, or of a block of weights.
struct Store {
  int storage;
  size_t bytes;
  size_t offset = 0;
  const Buffer* weights = nullptr;
};

struct Launch {
  std::string_view kernel;
  const Unit* unit;  ///< Null for the copy that lays out an output.
  std::array<std::optional<size_t>, 1 + SLOTS> stores;  ///< The result's, then the inputs'.
  std::array<uint32_t, 2> groups;
  bool may_wait;  ///< So much work lies before it that a run should look at its deadline.
};

/// Some bytes of a store that pass through staging memory. There is none for an empty tensor.
struct Transfer {
  size_t store;
  size_t offset;
  size_t bytes;
  size_t staging_offset;
};

struct Plan {
  /// Tables go up with each run's inputs, so that a new shape allocates nothing on the device.
  struct Upload {
    Transfer transfer;
    base::Table<int32_t> words;
  };

  struct Port {
    size_t index;
    Transfer transfer;
  };

  /// Some of a gather's indices, among them one that is out of range if any is.
  struct IndexCheck {
    Transfer transfer;
    Node node;
    int64_t extent;
    bool from_start_only;
  };

  std::vector<Store> stores;
  std::vector<Launch> launches;
  size_t tasks = 0;  ///< The store that has each launch's task, aligned.
  std::vector<Upload> tables;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<IndexCheck> checks;
  size_t arena_bytes = 0;
  size_t staging_bytes = 0;
};

}  // namespace hexrun::gpu
