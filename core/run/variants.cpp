#include "run/variants.hpp"

#include "graph/extract.hpp"

namespace hexrun::core {
namespace {

/// Each has packed weights of its own.
constexpr size_t kCachedVariants = 4;

}  // namespace

Variants::Variants(std::unique_ptr<Graph> graph, const std::vector<const Value*>& defaults,
                   DeviceRequest request, CompileOptions options, const Threads& threads,
                   const Stop& stop)
    : request_(std::move(request)),
      options_(std::move(options)),
      threads_(threads),
      others_(kCachedVariants) {
  for (const Value* constant : defaults) {
    offers_.push_back({constant->name(), *constant->offered});
  }
  if (!offers_.empty()) {
    source_ = clone(*graph);
    threads_.execute([&] { constants_ = source_->hold_constants(); });
  }
  plain_ = std::make_shared<DeviceChoice>(std::move(graph), request_, options_, threads_, stop);
}

std::unique_ptr<Graph> Variants::graph_with(const std::vector<size_t>& fed) const {
  Extraction extraction;
  std::ranges::for_each(source_->inputs(), [&](const Value* input) { extraction.copy(*input); });
  std::map<std::string_view, Value*> added;
  for (const size_t place : fed) {
    const auto& [name, type] = offers_[place];
    added[name] = extraction.graph->add_input(name, type);
  }
  for (const Value& value : source_->values()) {
    if (value.is_constant() && added.contains(value.name())) {
      extraction.bind(value, added.at(value.name()));
    }
  }
  extraction.copy_nodes_and_outputs(*source_);
  return std::move(extraction.graph);
}

std::shared_ptr<const DeviceChoice> Variants::with(const std::vector<size_t>& fed,
                                                   const Stop& stop) const {
  plain_->check_not_forked();
  if (fed.empty()) {
    return plain_;
  }
  Key key;
  std::ranges::for_each(fed, [&](size_t place) { key.add_plain(place); });
  const auto compile = [&] {
    return std::make_shared<DeviceChoice>(graph_with(fed), request_, options_, threads_, stop);
  };
  const std::lock_guard lock(mutex_);
  try {
    return others_.get(key, compile);
  } catch (const Error& error) {
    if (error.status() != HXR_ERROR_MEMORY) {
      throw;
    }
  }
  others_ = LruCache<const DeviceChoice>(kCachedVariants);  // The idle ones make room.
  return others_.get(std::move(key), compile);
}

}  // namespace hexrun::core
