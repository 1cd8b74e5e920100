#include "import.hpp"

#include <list>
#include <unordered_map>
#include <unordered_set>

#include "common/onnx_dtype.hpp"
#include "control_flow.hpp"
#include "elements.hpp"
#include "functions.hpp"
#include "narrow_integers.hpp"
#include "node_order.hpp"
#include "sparse.hpp"

namespace hexrun::onnx {
namespace {

using sdk::Value;

enum AttributeType : int32_t {
  kFloat = 1,
  kInt = 2,
  kString = 3,
  kTensor = 4,
  kGraph = 5,
  kFloats = 6,
  kInts = 7,
  kStrings = 8,
};

bool is_default_domain(Name domain) { return domain.empty() || domain == "ai.onnx"; }

/// A single value that is 0 or empty may be left out of the file.
template <class T>
std::vector<T> list_or_single(std::vector<T> list, bool single) {
  list.resize(single ? 1 : list.size());
  return list;
}

/// Imports one graph. A body has a scope of its own, which can read those around it.
class Scope {
 public:
  Scope(const Frame& frame, const hxr_source& source, NarrowIntegers& narrow, sdk::Builder builder,
        const Scope* outer)
      : frame_(frame), source_(source), narrow_(narrow), builder_(builder), outer_(outer) {}

  /// Returns the values of the graph's outputs. Those of its first inputs may be `given`.
  sdk::Values import(const GraphProto& graph, const sdk::Values& given = {}) {
    for (size_t i = 0; i < given.size(); ++i) {
      define(graph.inputs[i].name, given[i]);
    }
    std::unordered_set<Name> initialized;
    for (const TensorProto& initializer : graph.initializers) {
      add_constant(initializer.name, initializer);
      initialized.insert(initializer.name);
    }
    for (const SparseTensorProto& initializer : graph.sparse_initializers) {
      add_constant(initializer.values.name, initializer);
      initialized.insert(initializer.values.name);
    }
    for (const ValueInfoProto& input : std::span(graph.inputs).subspan(given.size())) {
      if (!initialized.contains(input.name)) {
        in_context([&] { add_input(input); }, "input '", input.name, "'");
      }
    }
    for (const NodeProto* node : sorted_nodes(graph)) {
      in_node([&] { frame_.is_function() ? add_node(frame_.resolved(*node)) : add_node(*node); },
              display_name(*node), node->op_type);
    }
    sdk::Values outputs;
    for (const ValueInfoProto& output : graph.outputs) {
      outputs.push_back(find(output.name));
    }
    return outputs;
  }

  void import_whole(const GraphProto& graph) {
    const sdk::Values outputs = import(graph);
    narrow_.refuse(outputs, "as an output of a graph");
    for (size_t i = 0; i < outputs.size(); ++i) {
      supported_if(graph.outputs[i].is_tensor || outer_ != nullptr, "the output '",
                   graph.outputs[i].name,
                   "' is not a tensor, and only tensors are implemented as outputs");
      require(static_cast<bool>(outputs[i]), "the output '", graph.outputs[i].name,
              "' is an optional input that was left out");
      builder_.output(std::string(graph.outputs[i].name).c_str(), outputs[i]);
    }
  }

  /// An initializer that is also listed as an input is that input's default.
  void offer_inputs(const GraphProto& graph) const {
    for (const ValueInfoProto& input : graph.inputs) {
      if (const Value value = input.name.empty() ? Value() : find(input.name);
          value && value.is_constant()) {
        builder_.offer_input(value, declared_type(input, value.dtype()));
      }
    }
  }

 private:
  static TensorView declared_type(const ValueInfoProto& input, hxr_dtype dtype) {
    TensorView type = input.shape ? TensorView(dtype, *input.shape) : TensorView();
    type.dtype = dtype;
    return type;
  }

  Value find(Name name) const {
    const auto found = values_.find(name);
    if (found != values_.end()) {
      return found->second;
    }
    require(outer_ != nullptr, "nothing defines the tensor '", name, "'");
    return outer_->find(name);
  }

  void define(Name name, Value value) {
    require(name.empty() || values_.emplace(name, value).second, "the tensor '", name,
            "' is defined twice");
  }

  void add_constant(Name name, const TensorProto& tensor) {
    const auto add = [&] {
      const std::string full_name = frame_.name_of(name);
      return NarrowType::of(tensor.data_type)
                 ? narrow_.add_constant(tensor, full_name, source_, builder_)
                 : builder_.constant(Elements(tensor, source_).view(), full_name.c_str());
    };
    define(name, in_context(add, "tensor '", name, "'"));
  }

  void add_constant(Name name, const SparseTensorProto& tensor) {
    const auto add = [&] { return add_sparse(tensor, frame_.name_of(name), source_, builder_); };
    define(name, in_context(add, "sparse tensor '", name, "'"));
  }

  void add_input(const ValueInfoProto& input) {
    supported_if(input.is_tensor || outer_ != nullptr, "only tensors are implemented as inputs");
    const hxr_dtype dtype = outer_ == nullptr ? from_onnx_dtype(input.elem_type) : HXR_NO_DTYPE;
    define(input.name,
           builder_.input(std::string(input.name).c_str(), declared_type(input, dtype)));
  }

  int32_t version_of(Name domain) const {
    for (const auto& [imported, version] : frame_.opset_versions()) {
      if (imported == domain || (is_default_domain(imported) && is_default_domain(domain))) {
        return static_cast<int32_t>(std::clamp<int64_t>(version, 0, INT32_MAX));
      }
    }
    require(!is_default_domain(domain), "the model imports no opset, so it may be truncated");
    return 1;
  }

  sdk::Attribute::Content content_of(const AttributeProto& attribute,
                                     std::list<Elements>& tensors) const {
    switch (attribute.type) {
      case kInt:
      case kInts:
        return list_or_single(attribute.ints, attribute.type == kInt);
      case kFloat:
      case kFloats:
        return list_or_single<double>({attribute.floats.begin(), attribute.floats.end()},
                                      attribute.type == kFloat);
      case kString:
      case kStrings:
        return list_or_single(attribute.strings, attribute.type == kString);
      case kTensor:
        if (!attribute.tensor) {
          fail(HXR_ERROR_INVALID, "the type is TENSOR, but the attribute holds no tensor");
        }
        return tensors.emplace_back(*attribute.tensor, source_).view();
      case kGraph:
        require(attribute.graph.size() == 1, "the type is GRAPH, but the attribute holds ",
                attribute.graph.size(), " graphs");
        return builder_.body([&](sdk::Builder body) {
          Scope(frame_, source_, narrow_, body, this).import_whole(attribute.graph[0]);
        });
      default:
        require(attribute.type != 0, "the attribute's type is undefined");
        fail(HXR_ERROR_UNSUPPORTED, "attributes of type ", attribute.type, " are not implemented");
    }
  }

  /// Some exporters put all the weights in Constant nodes. As constants, they stay in the file.
  bool add_as_constant(const NodeProto& node) {
    if (node.op_type != "Constant" || !is_default_domain(node.domain) ||
        node.attributes.size() != 1 || node.outputs.size() != 1) {
      return false;
    }
    const AttributeProto& value = node.attributes[0];
    if (value.tensor) {
      add_constant(node.outputs[0], *value.tensor);
    } else if (value.sparse_tensor) {
      add_constant(node.outputs[0], *value.sparse_tensor);
    }
    return value.tensor || value.sparse_tensor;
  }

  BodyImporter body_importer() const {
    return [this](const GraphProto& graph, sdk::Builder body, const sdk::Values& inputs) {
      sdk::Values outputs = Scope(frame_, source_, narrow_, body, this).import(graph, inputs);
      narrow_.refuse(outputs, "as an output of a graph");
      return outputs;
    };
  }

  sdk::Values add_plain(const NodeProto& node, sdk::NodeSpec spec) const {
    std::list<Elements> tensors;
    for (const AttributeProto& attribute : node.attributes) {
      spec.attributes.emplace_back(std::string(attribute.name),
                                   in_context([&] { return content_of(attribute, tensors); },
                                              "attribute '", attribute.name, "'"));
    }
    return narrow_.add_node(std::move(spec), builder_);
  }

  sdk::Values operands_of(const NodeProto& node) const {
    sdk::Values operands;
    for (const Name input : node.inputs) {
      operands.push_back(input.empty() ? Value() : find(input));
    }
    return operands;
  }

  /// A function's body is read in the place of each call.
  sdk::Values add_call(const NodeProto& node, const FunctionProto& function) const {
    const Frame frame(frame_, node, function);
    sdk::Values operands = operands_of(node);
    operands.resize(function.body.inputs.size());
    sdk::Values results =
        Scope(frame, source_, narrow_, builder_, nullptr).import(function.body, operands);
    results.resize(node.outputs.size());
    return results;
  }

  sdk::Values add_operator(const NodeProto& node) const {
    // The file does not say how many channels a block has, which the order of the weights follows.
    supported_if(node.domain != "com.microsoft.nchwc",
                 "ONNX Runtime saved this model in a layout for one kind of CPU. Use the original "
                 "model, or save it with the optimisation level ORT_ENABLE_EXTENDED");
    const std::string op(node.op_type);
    const std::string name = frame_.prefixed(display_name(node));
    const std::string domain(is_default_domain(node.domain) ? "onnx" : node.domain);
    std::vector<std::string> output_names(node.outputs.size());
    std::ranges::transform(node.outputs, output_names.begin(),
                           [&](Name output) { return frame_.name_of(output); });
    std::vector<const char*> output_pointers(output_names.size());
    std::ranges::transform(output_names, output_pointers.begin(),
                           [](const std::string& output) { return output.c_str(); });
    const sdk::NodeSpec spec{.op = op.c_str(),
                             .inputs = operands_of(node),
                             .num_outputs = output_names.size(),
                             .domain = domain.c_str(),
                             .version = version_of(node.domain),
                             .name = name.c_str(),
                             .output_names = output_pointers.data()};
    if (!is_default_domain(node.domain) || !is_control_flow(node)) {
      return add_plain(node, spec);
    }
    narrow_.refuse(spec.inputs, "as an input of this operator");
    return add_control_flow(node, builder_, spec, body_importer());
  }

  void add_node(const NodeProto& node) {
    if (add_as_constant(node)) {
      return;
    }
    const FunctionProto* function = frame_.function_for(node);
    const sdk::Values outputs =
        function != nullptr ? add_call(node, *function) : add_operator(node);
    for (size_t i = 0; i < outputs.size(); ++i) {
      define(node.outputs[i], outputs[i]);
    }
  }

  const Frame& frame_;
  const hxr_source& source_;
  NarrowIntegers& narrow_;
  sdk::Builder builder_;
  const Scope* outer_;
  std::unordered_map<Name, Value> values_;
};

}  // namespace

void import_model(const ModelProto& model, const hxr_source& source, sdk::Builder builder) {
  require(!model.graph.outputs.empty(),
          "the model has no graph with outputs, so the file may be truncated");
  const Frame frame(model);
  NarrowIntegers narrow;
  Scope scope(frame, source, narrow, builder, nullptr);
  scope.import_whole(model.graph);
  // Before IR version 4, every initializer had to be listed as an input, and none is meant to be
  // fed.
  if (model.ir_version >= 4) {
    scope.offer_inputs(model.graph);
  }
}

}  // namespace hexrun::onnx
