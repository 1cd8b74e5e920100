#include "functions.hpp"

#include "hexrun/limits.hpp"
#include "node_order.hpp"

namespace hexrun::onnx {
namespace {

/// Inlining its functions may enlarge a model by at most this many bytes.
constexpr size_t kMostGrowth = size_t{64} << 20;

}  // namespace

Frame::Frame(const Frame& caller, const NodeProto& call, const FunctionProto& function)
    : model_(caller.model_),
      caller_(&caller),
      call_(&call),
      function_(&function),
      depth_(caller.depth_ + 1),
      inlined_(caller.inlined_) {
  check_nesting(depth_, "functions");
  check_node_count(inlined_->nodes += 1 + function.body.nodes.size());
  // Each name within the call starts with the call's own.
  const size_t names = 2 * function.body.nodes.size();
  count_bytes(function.bytes + names * caller.prefixed(display_name(call)).size());
  require(call.inputs.size() <= function.body.inputs.size() &&
              call.outputs.size() <= function.body.outputs.size(),
          "the function has ", function.body.inputs.size(), " inputs and ",
          function.body.outputs.size(), " outputs, but the call has ", call.inputs.size(), " and ",
          call.outputs.size());
  for (const AttributeProto& attribute : call.attributes) {
    supported_if(attribute.graph.empty(), "a graph as a function's attribute is not implemented");
  }
}

void Frame::count_bytes(size_t bytes) const {
  inlined_->bytes += bytes;
  require(inlined_->bytes <= model_.bytes + kMostGrowth,
          "inlining the functions enlarges the model by more than ", kMostGrowth >> 20,
          " MiB, which is the limit");
}

const OpsetVersions& Frame::opset_versions() const {
  return is_function() && !function_->opset_versions.empty() ? function_->opset_versions
                                                             : model_.opset_versions;
}

const FunctionProto* Frame::function_for(const NodeProto& node) const {
  const auto found = model_.functions.find({node.domain, node.op_type, node.overload});
  return found != model_.functions.end() ? &found->second : nullptr;
}

const AttributeProto* Frame::find(Name attribute) const {
  for (const auto* list : {&call_->attributes, &function_->defaults}) {
    if (const auto found = std::ranges::find(*list, attribute, &AttributeProto::name);
        found != list->end()) {
      return &*found;
    }
  }
  return nullptr;
}

// A reference to an attribute that is not given leaves the node's own default.
NodeProto Frame::resolved(NodeProto node) const {
  std::erase_if(node.attributes, [&](const AttributeProto& attribute) {
    return !attribute.reference.empty() && find(attribute.reference) == nullptr;
  });
  for (AttributeProto& attribute : node.attributes) {
    if (const Name own = attribute.name; !attribute.reference.empty()) {
      attribute = *find(attribute.reference);
      attribute.name = own;
      count_bytes(attribute.bytes);
    }
  }
  return node;
}

std::string Frame::prefixed(Name name) const {
  return is_function() && !name.empty() ? text(caller_->prefixed(display_name(*call_)), "/", name)
                                        : std::string(name);
}

std::string Frame::name_of(Name tensor) const {
  for (size_t i = 0; is_function() && i < call_->outputs.size(); ++i) {
    if (function_->body.outputs[i].name == tensor) {
      return caller_->name_of(call_->outputs[i]);
    }
  }
  return prefixed(tensor);
}

}  // namespace hexrun::onnx
