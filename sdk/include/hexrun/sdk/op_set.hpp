// Turns a table of operators, written as C++ functions, into an `hxr_op_set`.
#pragma once

#include <deque>
#include <functional>

#include "hexrun/sdk/builder.hpp"
#include "hexrun/sdk/call.hpp"

namespace hexrun::sdk {

struct Type {
  Type(hxr_dtype element, Shape extents) : dtype(element), shape(std::move(extents)) {}
  Type(const TensorView& tensor) : Type(tensor.dtype, tensor.copy_shape()) {}

  static Type of_unknown_rank(hxr_dtype element) {
    Type type(element, {});
    type.has_rank = false;
    return type;
  }

  TensorView view() const {
    TensorView tensor(dtype, shape);
    tensor.rank = has_rank ? tensor.rank : HXR_UNKNOWN_RANK;
    return tensor;
  }

  hxr_dtype dtype;
  Shape shape;
  bool has_rank = true;
};

using Types = std::vector<Type>;

struct Cost {
  uint64_t macs = 0;
  std::string remark;
};

struct Arity {
  Arity(uint32_t exactly) : least(exactly), most(exactly) {}
  Arity(uint32_t at_least, uint32_t at_most) : least(at_least), most(at_most) {}

  uint32_t least;
  uint32_t most;
};

/// A mask of inputs, by their indices.
constexpr uint64_t input_mask(std::integral auto... indices) {
  return ((uint64_t{1} << indices) | ...);
}

inline constexpr uint64_t kAllInputs = ~uint64_t{0};

/// Returns the replacements of the node's outputs; a rewrite returns none to keep the node.
using Replace = std::function<Values(Node, Builder)>;

/// One row of an op set. `hxr_op` describes the fields.
struct Op {
  const char* name;
  int32_t since = 1;
  Arity inputs = 1;
  Arity outputs = 1;
  const char* attributes = "";
  uint32_t flags = 0;
  uint64_t shape_inputs = 0;
  uint64_t constant_inputs = 0;
  uint64_t moved_inputs = 0;
  Types (*infer)(Node, Inputs) = nullptr;
  Replace lower;
  Cost (*cost)(Node, Inputs, const TensorView& output) = nullptr;
  void (*supports)(Node) = nullptr;  ///< Throws if `run` cannot compute the node.
  std::function<void(Node, Call)> run;
  bool (*needs_constant)(Node, size_t input) = nullptr;
  uint64_t growing_inputs = 0;
};

using Ops = std::vector<Op>;

/// Keep it in a static: the host points into it.
class OpSet {
 public:
  OpSet(const char* domain, int32_t last_version, std::initializer_list<Ops> families,
        hxr_replace rewrite = nullptr, hxr_replace quantize = nullptr,
        int32_t (*holds_probabilities)(const hxr_value*) = nullptr,
        int32_t (*treats_samples_apart)(const hxr_node*, const hxr_cut*) = nullptr,
        decltype(hxr_op_set::narrow) narrow = nullptr) {
    for (const Ops& family : families) {
      for (const Op& op : family) {
        pointers_.push_back(&definitions_.emplace_back(define(rows_.emplace_back(op))));
      }
    }
    abi_ = {sizeof abi_,          last_version, domain,   pointers_.size(),
            pointers_.data(),     rewrite,      quantize, holds_probabilities,
            treats_samples_apart, narrow};
  }

  OpSet(const OpSet&) = delete;
  OpSet& operator=(const OpSet&) = delete;

  const hxr_op_set* get() const { return &abi_; }

  /// Wraps a C++ rewrite for the constructor.
  template <Values (*Function)(Node, Builder)>
  static hxr_status rewrite(const hxr_node* node, hxr_builder* builder, const hxr_value** results) {
    return guard([&] { store(Function(node, Builder(builder)), node, results); });
  }

  template <Values (*Function)(Node, hxr_dtype, Builder)>
  static hxr_status narrow(const hxr_node* node, hxr_dtype dtype, hxr_builder* builder,
                           const hxr_value** results) {
    return guard([&] { store(Function(node, dtype, Builder(builder)), node, results); });
  }

 private:
  static const Op& row(const hxr_node* node) {
    return *static_cast<const Op*>(node->definition->context);
  }

  static void store(const Values& values, const hxr_node* node, const hxr_value** results) {
    for (size_t i = 0; i < std::min(values.size(), node->num_outputs); ++i) {
      results[i] = values[i].get();
    }
  }

  static hxr_status infer(const hxr_node* node, hxr_inference* inference) {
    return guard([&] {
      const Types types =
          row(node).infer(node, {inference->inputs, node->num_inputs, inference->partial_inputs});
      for (size_t i = 0; i < std::min(types.size(), node->num_outputs); ++i) {
        const TensorView type = types[i].view();
        check(inference->set_output(inference, i, &type));
      }
    });
  }

  static hxr_status lower(const hxr_node* node, hxr_builder* builder, const hxr_value** results) {
    return guard([&] { store(row(node).lower(node, Builder(builder)), node, results); });
  }

  static hxr_status cost(const hxr_node* node, const hxr_tensor* const* inputs,
                         const hxr_tensor* const* outputs, hxr_cost* result) {
    return guard([&] {
      const Cost found = row(node).cost(node, {inputs, node->num_inputs}, *outputs[0]);
      result->macs = found.macs;
      found.remark.copy(result->remark, sizeof result->remark - 1);
    });
  }

  static hxr_status supports(const hxr_node* node) {
    return row(node).supports == nullptr ? HXR_OK : guard([&] { row(node).supports(node); });
  }

  static hxr_status run(const void* /*state*/, const hxr_node* node, const hxr_call* call) {
    const Cancellable cancellable(call);
    return guard([&] { row(node).run(node, Call(call)); });
  }

  /// If the question fails, so will the lowering, which can say why.
  static int32_t needs_constant(const hxr_node* node, size_t input) {
    bool needed = false;
    guard([&] { needed = row(node).needs_constant(node, input); });
    return needed ? 1 : 0;
  }

  static hxr_op define(const Op& op) {
    static constexpr hxr_kernel kKernel{sizeof(hxr_kernel), supports, nullptr, run, nullptr};
    return {
        .struct_size = sizeof(hxr_op),
        .flags = op.flags,
        .name = op.name,
        .first_version = op.since,
        .min_inputs = op.inputs.least,
        .max_inputs = op.inputs.most,
        .min_outputs = op.outputs.least,
        .max_outputs = op.outputs.most,
        .attributes = op.attributes,
        .shape_inputs = op.shape_inputs,
        .constant_inputs = op.constant_inputs,
        .moved_inputs = op.moved_inputs,
        .context = &op,
        .infer = op.infer != nullptr ? infer : nullptr,
        .lower = op.lower ? lower : nullptr,
        .cost = op.cost != nullptr ? cost : nullptr,
        .kernel = op.run ? &kKernel : nullptr,
        .needs_constant = op.needs_constant != nullptr ? needs_constant : nullptr,
        .growing_inputs = op.growing_inputs,
    };
  }

  std::deque<Op> rows_;
  std::deque<hxr_op> definitions_;
  std::vector<const hxr_op*> pointers_;
  hxr_op_set abi_{};
};

}  // namespace hexrun::sdk
