// A partition's constants, uploaded once into a few large blocks.
#pragma once

#include "gpu/runtime/engine.hpp"
#include "hexrun/sdk/view.hpp"

namespace hexrun::gpu {

class Weights {
 public:
  struct Request {
    sdk::Value value;
    sdk::Order order;
    int storage;
  };

  struct Entry {
    Request request;
    Region region;
  };

  /// Of several requests for one value, the first holds.
  Weights(Engine& engine, const std::vector<Request>& requests);

  const Entry& at(sdk::Value value) const { return entries_.at(value.id()); }

 private:
  void allocate(Engine& engine);

  std::vector<std::unique_ptr<Buffer>> blocks_;
  std::map<size_t, Entry> entries_;
};

}  // namespace hexrun::gpu
