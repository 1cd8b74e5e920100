// Calls of a model's own functions: the attributes that they bind, and the names within them.
#pragma once

#include <memory>

#include "messages.hpp"

namespace hexrun::onnx {

/// The model's top level, or one call of a function. It borrows all that it is given.
class Frame {
 public:
  explicit Frame(const ModelProto& model) : model_(model) {}

  /// `call` has been resolved in `caller`.
  Frame(const Frame& caller, const NodeProto& call, const FunctionProto& function);

  bool is_function() const { return function_ != nullptr; }
  const OpsetVersions& opset_versions() const;

  /// Null unless the node calls one of the model's functions.
  const FunctionProto* function_for(const NodeProto& node) const;

  /// A node of this function, with the call's attributes in place of references to them.
  NodeProto resolved(NodeProto node) const;

  /// "CALL/NAME", so that each call's nodes have names of their own.
  std::string prefixed(Name name) const;

  /// The same for a tensor, but the function's outputs have the caller's names.
  std::string name_of(Name tensor) const;

 private:
  /// The totals of all the calls that have been inlined so far.
  struct Inlined {
    size_t nodes;
    size_t bytes;
  };

  const AttributeProto* find(Name attribute) const;
  void count_bytes(size_t bytes) const;

  const ModelProto& model_;
  const Frame* caller_ = nullptr;
  const NodeProto* call_ = nullptr;
  const FunctionProto* function_ = nullptr;
  size_t depth_ = 0;
  std::shared_ptr<Inlined> inlined_ = std::make_shared<Inlined>();
};

}  // namespace hexrun::onnx
