#include "session/variants.hpp"

#include "ir/graph_copier.hpp"
#include "runners/compilation.hpp"

namespace hexrun::core {
namespace {

/// Each has packed weights of its own.
constexpr size_t kCachedVariants = 4;

}  // namespace

Variants::Variants(std::unique_ptr<Graph> graph, const std::vector<const Value*>& defaults,
                   RunnerOptions options, const CancellationToken& cancellation)
    : options_(std::move(options)), others_(kCachedVariants) {
  for (const Value* constant : defaults) {
    optional_inputs_.emplace_back(constant->name(), *constant->optional_input);
  }
  if (!optional_inputs_.empty()) {
    source_ = clone(*graph);
    options_.compile.host->execute([&] { constants_ = source_->hold_constants(); });
  }
  plain_ = compile_runner(std::move(graph), options_, cancellation);
}

std::unique_ptr<Graph> Variants::graph_with(const std::vector<size_t>& fed) const {
  GraphCopier copier;
  std::ranges::for_each(source_->inputs(), [&](const Value* input) { copier.copy(*input); });
  std::map<std::string_view, Value*> added;
  for (const size_t index : fed) {
    const auto& [name, type] = optional_inputs_[index];
    added[name] = copier.graph->add_input(name, type);
  }
  for (const Value& value : source_->values()) {
    if (value.is_constant() && added.contains(value.name())) {
      copier.bind(value, added.at(value.name()));
    }
  }
  copier.copy_nodes_and_outputs(*source_);
  return std::move(copier.graph);
}

RunnerPointer Variants::runner_for(const std::vector<size_t>& fed,
                                   const CancellationToken& cancellation) const {
  plain_.runner->check_not_forked();
  if (fed.empty()) {
    return plain_.runner;
  }
  CacheKey key;
  std::ranges::for_each(fed, [&](size_t index) { key.add_plain(index); });
  const auto compile = [&] {
    return compile_runner(graph_with(fed), options_, cancellation).runner;
  };
  const std::lock_guard lock(mutex_);
  try {
    return others_.get(key, compile);
  } catch (const Error& error) {
    if (error.status() != HXR_ERROR_MEMORY) {
      throw;
    }
  }
  others_ = LruCache<const Runner>(kCachedVariants);  // The idle ones make room.
  return others_.get(std::move(key), compile);
}

}  // namespace hexrun::core
