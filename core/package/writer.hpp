// Encodes graphs, blobs and settings into a package. Each constant is stored once, and not at all
// if a blob already has its elements.
#pragma once

#include "loader/model.hpp"
#include "package/container.hpp"
#include "package/excerpts.hpp"
#include "partition/partitioning.hpp"

namespace hexrun::core::package {

class Writer {
 public:
  explicit Writer(int file) : container_(file) {}

  /// Has the partition's backend save its program. `device` is that device's place.
  Draft save_blob(const Partition& partition, size_t device);

  /// The blobs come first, since they may make a constant needless.
  Draft encode(const Graph& graph);

  /// `variants` are those of the manifest.
  void finish(const PackageSettings& settings, const std::vector<Device>& devices,
              std::span<const Draft> variants);

  size_t size() const { return container_.size(); }

 private:
  struct Home {
    size_t section;
    std::vector<Excerpt> excerpts;
  };

  size_t add_blob_section(std::string_view bytes, std::span<const hxr_excerpt> excerpts);
  size_t number_of(const std::shared_ptr<const Constant>& constant);
  Draft encode(const Attribute& attribute);

  ContainerWriter container_;
  std::map<std::shared_ptr<const Constant>, Home> in_blobs_;
  std::map<std::shared_ptr<const Constant>, size_t> numbers_;
  Draft manifest_;
};

}  // namespace hexrun::core::package
