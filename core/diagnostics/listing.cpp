#include "diagnostics/listing.hpp"

#include <sstream>

namespace hexrun::core {
namespace {

std::string definition_of(const Value* value) { return text("%", value->id(), ": ", value->known); }

std::string use_of(const Value* value) {
  if (value == nullptr) {
    return "none";
  }
  return value->is_constant() ? text("constant ", value->known) : text("%", value->id());
}

std::string element_of(const Attribute& attribute, size_t index) {
  switch (attribute.kind) {
    case HXR_ATTRIBUTE_INTS:
      return text(static_cast<const int64_t*>(attribute.data)[index]);
    case HXR_ATTRIBUTE_FLOATS:
      return (std::ostringstream() << static_cast<const double*>(attribute.data)[index]).str();
    case HXR_ATTRIBUTE_STRINGS:
      return static_cast<const char* const*>(attribute.data)[index];
    case HXR_ATTRIBUTE_TENSOR:
      return text(TensorView(*static_cast<const hxr_tensor*>(attribute.data)));
    default:
      return "a graph";
  }
}

std::string describe_attribute(const Attribute& attribute) {
  constexpr size_t kMostShown = 8;
  std::vector<std::string> elements;
  for (size_t i = 0; i < std::min(attribute.count, kMostShown); ++i) {
    elements.push_back(element_of(attribute, i));
  }
  return text(" ", attribute.name, "=", join(elements, ","),
              attribute.count > kMostShown ? ",..." : "");
}

std::string list_values(const Values& values, std::string (*describe)(const Value*)) {
  std::vector<std::string> parts(values.size());
  std::ranges::transform(values, parts.begin(), describe);
  return join(parts);
}

}  // namespace

std::vector<std::string> listing_of(const Graph& graph) {
  std::vector<std::string> lines{text("inputs ", list_values(graph.inputs(), definition_of))};
  for (const Node& node : graph.nodes()) {
    const Operation& operation = node.operation();
    std::string line = text(list_values(node.outputs(), definition_of), " = ", operation.domain,
                            ".", operation.op, "(", list_values(node.inputs(), use_of), ")");
    for (const auto& attribute : operation.attributes) {
      line += describe_attribute(*attribute);
    }
    lines.push_back(text(line, "  # ", operation.name));
  }
  Values outputs(graph.outputs().size());
  std::ranges::transform(graph.outputs(), outputs.begin(), &Graph::Output::value);
  lines.push_back(text("outputs ", list_values(outputs, use_of)));
  return lines;
}

}  // namespace hexrun::core
