// A node's attribute, which owns all that its C struct points to.
#pragma once

#include "hexrun/abi/graph.h"
#include "ir/tensor.hpp"

namespace hexrun::core {

class Graph;

class Attribute : public hxr_attribute {
 public:
  /// Checks and copies `foreign`. For a graph, `body` is the host's object behind its `data`.
  Attribute(const hxr_attribute& foreign, std::shared_ptr<const Graph> body);

  Attribute(const Attribute&) = delete;
  Attribute& operator=(const Attribute&) = delete;

  /// Null unless it holds a graph.
  const Graph* body() const { return body_.get(); }

 private:
  const void* copy_content(const void* content);
  const void* copy_strings(const char* const* given);

  std::string name_;
  std::vector<int64_t> ints_;
  std::vector<double> floats_;
  std::vector<std::string> strings_;
  std::vector<const char*> string_pointers_;
  std::vector<size_t> string_lengths_;
  Tensor tensor_;
  std::shared_ptr<const Graph> body_;
};

}  // namespace hexrun::core
