// Builds a model from operators, with no file. It is the C++ form of `hxr_model_build`.
//
//   GraphBuilder graph;
//   const auto x = graph.input("x", HXR_F32, Shape{HXR_UNKNOWN, 3});
//   const auto bias = graph.constant(std::vector<float>{1, 2, 3});
//   graph.output(graph.op("relu", {graph.op("add", {x, bias})}));
//   const Session session(graph.build(Runtime()));
#pragma once

#include "hexrun/hexrun.hpp"
#include "hexrun/sdk/attribute.hpp"

namespace hexrun {

/// Records a graph, whose tensors go by name. Nothing is checked until `build`.
class GraphBuilder {
 public:
  /// The names of tensors. An empty one leaves an optional input out.
  using Names = std::vector<std::string>;

  struct Input {
    std::string name;
    hxr_dtype dtype;
    std::optional<Shape> shape;  ///< None leaves the rank open, and HXR_UNKNOWN an extent.
  };

  struct Constant {
    TensorView view() const { return {dtype, shape, bytes.data()}; }

    std::string name;
    hxr_dtype dtype;
    Shape shape;
    std::vector<std::byte> bytes;
  };

  struct Node {
    std::string op;
    Names inputs = {};
    sdk::Attributes attributes = {};
    Names outputs = {""};         ///< Each empty one is given a name.
    std::string domain = "base";  ///< The op set, as `hexrun ops` lists it.
    int32_t version = 1;          ///< Of the op set.
    std::string name = {};        ///< For messages and profiles. By default, its first output's.
  };

  /// Each function that adds to the graph returns the names by which later nodes read the result.
  std::string input(std::string name, hxr_dtype dtype, std::optional<Shape> shape) {
    inputs_.push_back({named(std::move(name), "input"), dtype, std::move(shape)});
    return inputs_.back().name;
  }

  /// Copies the elements.
  std::string constant(const TensorView& tensor, std::string name = {}) {
    require(tensor.has_elements(), "a constant needs elements, but ", tensor, " has none");
    const auto* first = static_cast<const std::byte*>(tensor.data);
    constants_.push_back({named(std::move(name), "constant"), tensor.dtype, tensor.copy_shape(),
                          std::vector(first, first + tensor.bytes())});
    return constants_.back().name;
  }

  /// A constant of rank 1.
  template <class T>
  std::string constant(const std::vector<T>& elements, std::string name = {}) {
    return constant({dtype_of<T>(), Shape{std::ssize(elements)}, elements.data()}, std::move(name));
  }

  /// A node of any op set. The tensor of an attribute is borrowed until `build`.
  Names node(Node spec) {
    for (std::string& output : spec.outputs) {
      output = named(std::move(output), spec.op);
    }
    if (spec.name.empty() && !spec.outputs.empty()) {
      spec.name = spec.outputs[0];
    }
    return nodes_.emplace_back(std::move(spec)).outputs;
  }

  /// A node of the `base` op set that has one output.
  std::string op(std::string name, Names inputs, sdk::Attributes attributes = {}) {
    return node({std::move(name), std::move(inputs), std::move(attributes)})[0];
  }

  /// Makes the tensor the model's next output.
  void output(std::string name) { outputs_.push_back(std::move(name)); }

  const std::vector<Input>& inputs() const { return inputs_; }
  const std::vector<Constant>& constants() const { return constants_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const Names& outputs() const { return outputs_; }

  /// Throws if a name is unknown or is given twice, or if a node does not fit its operator.
  Model build(const Runtime& runtime) const {
    Replay replay(*this);
    hxr_model* model = nullptr;
    const hxr_status status = hxr_model_build(runtime.get(), Replay::fill, &replay, &model);
    if (replay.failure) {
      std::rethrow_exception(replay.failure);
    }
    detail::check(status);
    return Model(std::shared_ptr<hxr_model>(model, hxr_model_release));
  }

 private:
  /// Hands the recorded graph to the host's builder.
  class Replay {
   public:
    explicit Replay(const GraphBuilder& graph) : graph_(graph) {}

    static hxr_status fill(void* context, hxr_builder* builder) noexcept {
      Replay& self = *static_cast<Replay*>(context);
      try {
        self.add_all(builder);
        return HXR_OK;
      } catch (...) {
        self.failure = std::current_exception();
        return HXR_ERROR_INVALID;
      }
    }

    std::exception_ptr failure;

   private:
    void add_all(hxr_builder* builder) {
      for (const Input& input : graph_.inputs_) {
        TensorView type = input.shape ? TensorView(input.dtype, *input.shape) : TensorView();
        type.dtype = input.dtype;
        detail::check(builder->add_input(builder, input.name.c_str(), &type, &define(input.name)));
      }
      for (const Constant& constant : graph_.constants_) {
        const TensorView tensor = constant.view();
        detail::check(
            builder->add_constant(builder, constant.name.c_str(), &tensor, &define(constant.name)));
      }
      for (const Node& node : graph_.nodes_) {
        in_node([&] { add_node(builder, node); }, node.name, node.op);
      }
      for (const std::string& name : graph_.outputs_) {
        detail::check(builder->add_output(builder, name.c_str(), find(name)));
      }
    }

    void add_node(hxr_builder* builder, const Node& node) {
      std::vector<const hxr_value*> inputs;
      for (const std::string& name : node.inputs) {
        inputs.push_back(name.empty() ? nullptr : find(name));
      }
      const size_t count = node.attributes.size();
      std::vector<sdk::Attribute::StringTable> strings(count);
      std::vector<hxr_attribute> attributes(count);
      std::vector<const hxr_attribute*> pointers(count);
      for (size_t i = 0; i < count; ++i) {
        attributes[i] = node.attributes[i].to_abi(strings[i]);
        pointers[i] = &attributes[i];
      }
      const std::vector<const char*> names = detail::c_strings(node.outputs);
      const hxr_node_spec spec{
          .struct_size = sizeof spec,
          .version = node.version,
          .domain = node.domain.c_str(),
          .op = node.op.c_str(),
          .name = node.name.c_str(),
          .num_inputs = inputs.size(),
          .inputs = inputs.data(),
          .num_outputs = names.size(),
          .output_names = names.data(),
          .num_attributes = count,
          .attributes = pointers.data(),
      };
      std::vector<const hxr_value*> outputs(names.size());
      detail::check(builder->add_node(builder, &spec, outputs.data()));
      for (size_t i = 0; i < outputs.size(); ++i) {
        define(node.outputs[i]) = outputs[i];
      }
    }

    const hxr_value*& define(const std::string& name) {
      const auto [entry, is_new] = values_.emplace(name, nullptr);
      require(is_new, "two tensors have the name '", name, "'; give each its own");
      return entry->second;
    }

    const hxr_value* find(const std::string& name) const {
      require(values_.contains(name), "no input, constant or earlier node gives the tensor '", name,
              "'");
      return values_.at(name);
    }

    const GraphBuilder& graph_;
    std::map<std::string, const hxr_value*> values_;
  };

  /// `name`, or else a new one such as "relu#2".
  std::string named(std::string name, std::string_view kind) {
    return name.empty() ? text(kind, "#", num_unnamed_++) : std::move(name);
  }

  std::vector<Input> inputs_;
  std::vector<Constant> constants_;
  std::vector<Node> nodes_;
  Names outputs_;
  size_t num_unnamed_ = 0;
};

}  // namespace hexrun
