#include "passes/cse.hpp"

#include <map>

namespace hexrun::core {
namespace {

/// Constants up to this size are compared by their elements, and larger ones by identity.
constexpr size_t kComparedBytes = 128;

/// Returns false for an attribute that is not worth comparing.
bool add_attribute(CacheKey& key, const hxr_attribute& attribute) {
  key.add_text(attribute.name);
  key.add_plain(attribute.kind);
  key.add_plain(attribute.count);
  for (size_t i = 0; i < attribute.count; ++i) {
    if (attribute.kind == HXR_ATTRIBUTE_STRINGS) {
      key.add_text({static_cast<const char* const*>(attribute.data)[i], attribute.lengths[i]});
    } else if (attribute.kind == HXR_ATTRIBUTE_INTS) {
      key.add_plain(static_cast<const int64_t*>(attribute.data)[i]);
    } else if (attribute.kind == HXR_ATTRIBUTE_FLOATS) {
      key.add_plain(static_cast<const double*>(attribute.data)[i]);
    } else {
      return false;
    }
  }
  return true;
}

std::optional<CacheKey> key_of(const Node& node) {
  const std::optional<CacheKey> operation = operation_key(node);
  if (!operation || node.role == Role::kDeferred || node.has_flag(HXR_OP_RANDOM)) {
    return std::nullopt;
  }
  CacheKey key = *operation;
  key.add_text(node.pin);
  for (const Value* input : node.inputs()) {
    const bool is_small =
        input != nullptr && input->is_constant() && input->known.bytes() <= kComparedBytes;
    key.add_plain(input == nullptr ? 0 : (is_small ? 1 : input->id() + 2));
    if (is_small) {
      key.add_shape(input->known);
      key.add_elements(input->load());
    }
  }
  return key;
}

}  // namespace

std::optional<CacheKey> operation_key(const Node& node) {
  const Operation& operation = node.operation();
  CacheKey key;
  key.add_text(operation.domain);
  key.add_text(operation.op);
  key.add_plain(std::array{static_cast<size_t>(operation.version), node.inputs().size(),
                           node.outputs().size(), operation.attributes.size()});
  const auto add = [&](const auto& attribute) { return add_attribute(key, *attribute); };
  return std::ranges::all_of(operation.attributes, add) ? std::optional(key) : std::nullopt;
}

void eliminate_common_subexpressions(Graph& graph) {
  std::map<CacheKey, const Node*> seen;
  for (Node* node : graph.node_list()) {
    const std::optional<CacheKey> key = key_of(*node);
    const Node* first = key ? seen.emplace(*key, node).first->second : node;
    if (first != node) {
      for (size_t i = 0; i < node->outputs().size(); ++i) {
        graph.replace(*node->outputs()[i], *first->outputs()[i]);
      }
      graph.remove(*node);
    }
  }
}

}  // namespace hexrun::core
