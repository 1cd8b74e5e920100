// An attribute of a node that a plugin or an application adds to a graph.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "hexrun/abi/graph.h"
#include "hexrun/tensor.hpp"

namespace hexrun::sdk {

/// A tensor's or a graph's contents are borrowed.
class Attribute {
 public:
  /// Is never held. GCC 12's library takes a variant of only vectors, strings and plain types never
  /// to be valueless, and crashes when it destroys a copy that ran out of memory. One alternative
  /// of another kind prevents that.
  struct NeverHeld {
    ~NeverHeld() {}  // NOLINT: it must not be trivial.
  };

  using Content = std::variant<Shape, std::vector<double>, std::vector<std::string>, TensorView,
                               const hxr_graph*, NeverHeld>;

  Attribute(std::string name, Content content)
      : name_(std::move(name)), content_(std::move(content)) {}
  Attribute(std::string name, Shape list) : Attribute(std::move(name), Content(std::move(list))) {}
  Attribute(std::string name, Dims list)
      : Attribute(std::move(name), Shape(list.begin(), list.end())) {}
  Attribute(std::string name, std::integral auto value)
      : Attribute(std::move(name), Shape{static_cast<int64_t>(value)}) {}
  Attribute(std::string name, std::floating_point auto value)
      : Attribute(std::move(name), Content(std::vector<double>{value})) {}
  Attribute(std::string name, std::string_view value)
      : Attribute(std::move(name), Content(std::vector<std::string>{std::string(value)})) {}

  const std::string& name() const { return name_; }
  const Content& content() const { return content_; }

  struct StringTable {
    std::vector<const char*> starts;
    std::vector<size_t> lengths;
  };

  /// The result borrows from this attribute and from `strings`.
  hxr_attribute to_abi(StringTable& strings) const {
    const auto make = [&](hxr_attribute_kind kind, size_t count, const void* data) {
      return hxr_attribute{sizeof(hxr_attribute), kind, name_.c_str(), count, data,
                           strings.lengths.data()};
    };
    if (const auto* ints = std::get_if<Shape>(&content_)) {
      return make(HXR_ATTRIBUTE_INTS, ints->size(), ints->data());
    }
    if (const auto* floats = std::get_if<std::vector<double>>(&content_)) {
      return make(HXR_ATTRIBUTE_FLOATS, floats->size(), floats->data());
    }
    if (const auto* tensor = std::get_if<TensorView>(&content_)) {
      return make(HXR_ATTRIBUTE_TENSOR, 1, tensor);
    }
    if (const auto* graph = std::get_if<const hxr_graph*>(&content_)) {
      return make(HXR_ATTRIBUTE_GRAPH, 1, *graph);
    }
    for (const std::string& string : std::get<std::vector<std::string>>(content_)) {
      strings.starts.push_back(string.c_str());
      strings.lengths.push_back(string.size());
    }
    return make(HXR_ATTRIBUTE_STRINGS, strings.starts.size(), strings.starts.data());
  }

 private:
  std::string name_;
  Content content_;
};

using Attributes = std::vector<Attribute>;

}  // namespace hexrun::sdk
