#include "partition/programs.hpp"

#include "base/boundary.hpp"
#include "base/cache_key.hpp"
#include "base/hash.hpp"
#include "ir/graph_copier.hpp"

namespace hexrun::core {
namespace {

void extract_graph(Partition& partition) {
  GraphCopier copier;
  for (const Node* node : partition.nodes) {
    copier.copy(*node);
  }
  for (const Value* output : partition.outputs) {
    copier.graph->add_output(output->name(), copier.copy(*output));
  }
  partition.inputs = copier.original_inputs();
  partition.graph = std::move(copier.graph);
  partition.originals = std::move(copier.originals);
}

std::string describe(const Prebuilt::Target& target) {
  return text("'", target.backend, "'",
              target.details.empty() ? "" : text(" (", target.details, ")"));
}

/// Returns an empty text if the package was compiled for this very target.
std::string other_target(const Prebuilt& prebuilt, const Prebuilt::Target& own) {
  const auto& all = prebuilt.devices;
  if (all.empty() || std::ranges::count(all, own) > 0) {
    return "";
  }
  const auto namesake = std::ranges::find(all, own.backend, &Prebuilt::Target::backend);
  return text("the package is for ", describe(namesake != all.end() ? *namesake : all[0]),
              ", and this is ", describe(own));
}

/// Returns why, if the package should have had a blob that fits, and has none.
std::string load_program(Partition& partition, const std::shared_ptr<const Prebuilt>& prebuilt) {
  const Device& device = *partition.device;
  const Backend& backend = *device.backend;
  if (std::string why = other_target(*prebuilt, device.target);
      !why.empty() || backend.load == nullptr || prebuilt->devices.empty()) {
    return why;
  }
  const auto [first, last] = prebuilt->blobs.equal_range(fingerprint_of(partition));
  const auto found = std::find_if(first, last, [&](const auto& entry) {
    return prebuilt->devices[entry.second.device] == device.target;
  });
  if (found == last) {
    return text("the package has no blob of '", backend.name, "' for these nodes");
  }
  const Prebuilt::Blob& stored = found->second;
  const auto blob = std::make_shared<hxr_blob>(sizeof(hxr_blob), stored.sizes.size(),
                                               stored.sections.data(), stored.sizes.data());
  hxr_program* program = nullptr;
  const hxr_status status =
      backend.load(device.handle.get(), partition.graph->seal(), blob.get(), &program);
  if (status == HXR_ERROR_UNSUPPORTED) {
    return text("'", backend.name, "' declines the package's blob: ", take_failure(status).what());
  }
  check(status);
  partition.program.reset(program, [release = backend.release_program, blob,
                                    prebuilt](hxr_program* own) { release(own); });
  return "";
}

}  // namespace

std::string fingerprint_of(const Partition& partition) {
  CacheKey key;
  const auto add_number = [&](uint64_t number) { key.add_plain(number); };
  for (const Node* node : partition.nodes) {
    add_number(node->origin);
  }
  for (const Node& node : partition.graph->nodes()) {
    const std::string op = text(node.operation().domain, ".", node.operation().op);
    add_number(checksum_of(op));
    for (const Value* input : node.inputs()) {
      add_number(input != nullptr ? input->id() : UINT64_MAX);
    }
  }
  for (const Value& value : partition.graph->values()) {
    key.add_shape(value.known);
  }
  for (const Graph::Output& output : partition.graph->outputs()) {
    add_number(output.value->id());
  }
  return hash_of(key.bytes());
}

std::string make_program(Partition& partition, const std::shared_ptr<const Prebuilt>& prebuilt) {
  extract_graph(partition);
  std::string why = prebuilt ? load_program(partition, prebuilt) : "";
  if (!partition.program) {
    const Device& device = *partition.device;
    supported_if(
        device.backend->compile != nullptr, why, why.empty() ? "" : "; ",
        "the plugin has no compiler, so it needs a package for this model at these shapes");
    hxr_program* program = nullptr;
    check(device.backend->compile(device.handle.get(), partition.graph->seal(), &program));
    partition.program.reset(program, device.backend->release_program);
  }
  return why;
}

void follow_package(const Prebuilt& prebuilt, const std::vector<Device>& devices,
                    DeviceChoices& choices) {
  const auto is_same = [](const Prebuilt::Target& stored, const Device& device) {
    return stored.backend == device.target.backend;
  };
  if (std::ranges::equal(prebuilt.devices, devices, is_same)) {
    choices.reason = "the package places it here";
    for (const size_t place : prebuilt.placement) {
      choices.devices.push_back(place < devices.size() ? devices[place].name() : "");
    }
  }
}

}  // namespace hexrun::core
