// The offline compiler, from a partition to commands. A board's plugin is built without it.
#pragma once

#include "commands.hpp"

namespace npu {

class Compilation {
 public:
  explicit Compilation(const hexrun::sdk::Graph& graph);

  Executable executable() const;

  /// Writes the scratch memory's size, the commands, and each filter's weights and channels.
  void save(hexrun::sdk::BlobWriter writer) const;

 private:
  struct OwnFilter {
    std::vector<int8_t> weights;
    std::vector<Requantization> channels;
    hexrun::sdk::Excerpt source;  ///< It spares the package a second copy of the weights.
  };

  int64_t add_filter(const hexrun::sdk::Layer& layer);

  uint64_t scratch_bytes_ = 0;
  std::vector<Command> commands_;
  std::vector<OwnFilter> filters_;
};

}  // namespace npu
