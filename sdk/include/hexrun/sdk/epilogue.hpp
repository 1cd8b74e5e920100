// Matches the epilogue of a GEMM or a convolution: the nodes after it that its kernel can apply to
// each result before storing it. The longest epilogue is
//
//   y = post_ops(activation(inner_activation(gemm + bias) + residual))
//
// Every part is optional, and `EpilogueRules` says which parts a backend can fuse. A node joins the
// epilogue only if nothing else reads the result before it, so no fused value is ever needed.
#pragma once

#include <functional>

#include "hexrun/base/operators.hpp"

namespace hexrun::sdk {

/// What a backend can fuse after one node. An empty function accepts nothing.
struct EpilogueRules {
  /// Whether a constant for each column of a matmul may become its bias. See `is_matmul_bias`.
  bool bias = false;

  /// Returns whether the kernel can add `residual` to `result`. The two may have different shapes,
  /// since `add` broadcasts.
  std::function<bool(Value residual, Value result)> residual;

  /// Returns whether the kernel can apply the node, which is a `base::Unary`.
  std::function<bool(Node)> activation;

  /// Whether the kernel can also apply an activation before it adds the residual.
  bool inner_activation = false;

  /// Whether a QDQ pair counts as an activation. See `as_fake_quantize`.
  bool fake_quantize = false;

  /// Is offered each further node in turn, with the result that the node reads, perhaps twice. The
  /// node joins the epilogue if this returns true, so the function may record the node as it goes.
  std::function<bool(Node, Value result)> post_op;

  /// Returns whether another fused unit already has the node.
  std::function<bool(Node)> is_taken;
};

/// The parts that were not matched are null.
struct Epilogue {
  Value bias;

  /// The activations are each a `base::Unary`, or the `quantize` that starts a QDQ pair. If the
  /// rules allow an inner activation, the first activation is the inner one, even with no residual.
  Node inner_activation;
  Value residual;
  Node activation;

  std::vector<Node> post_ops;

  /// The head and then every fused node, in order, as `fuse_nodes` and the profile want them.
  std::vector<const hxr_node*> nodes;

  /// The value that the fused unit makes.
  Value output() const { return Node(nodes.back()).output(); }
};

/// Returns whether `term` is a constant with one element for each of a matmul's N columns, whose
/// shape ([N], [1, N] and so on) leaves the rank of the result as it is.
inline bool is_matmul_bias(Value term, Node matmul) {
  const bool is_matmul = base::MatMul::matches(matmul) || is(matmul, base::OpKind::kBlockMatMul);
  if (!is_matmul || !term.is_constant() || term.rank() == 0 ||
      term.rank() > matmul.output().rank()) {
    return false;
  }
  const int64_t columns = matmul.output().shape().back();
  return term.shape().back() == columns && term.type().size() == columns;
}

/// A QDQ pair, which rounds reals to a grid and leaves them reals.
struct FakeQuantize {
  Quantization quantization;
  hxr_dtype dtype;  ///< The type of the integers between the two nodes, which bounds the grid.
  Node dequantize;
};

/// Matches a `quantize` by constants whose only reader is a `dequantize` by the same constants.
inline std::optional<FakeQuantize> as_fake_quantize(Node node) {
  if (!is(node, base::OpKind::kQuantize)) {
    return std::nullopt;
  }
  const Node reader = node.output().only_user();
  if (!is(reader, base::OpKind::kDequantize) || base::Quantize(reader).x() != node.output()) {
    return std::nullopt;
  }
  const std::optional<Quantization> quantization = base::Quantize(node).per_tensor();
  if (!quantization || quantization != base::Quantize(reader).per_tensor()) {
    return std::nullopt;
  }
  return FakeQuantize{*quantization, node.output().dtype(), reader};
}

namespace detail {

/// Walks down from the head. Each `take_` method fuses its part if that part comes next.
class EpilogueMatcher {
 public:
  EpilogueMatcher(Node head, const EpilogueRules& rules) : head_(head), rules_(rules) {
    found_.nodes.push_back(head.get());
  }

  Epilogue match() && {
    found_.bias = take_bias();
    found_.inner_activation = rules_.inner_activation ? take_activation() : Node();
    found_.residual = take_residual();
    found_.activation = take_activation();
    take_post_ops();
    return std::move(found_);
  }

 private:
  bool is_free(Node node) const { return node && !(rules_.is_taken && rules_.is_taken(node)); }

  /// Returns the free node that alone reads the result, and reads it once.
  Node next() const {
    const Node reader = found_.output().only_user();
    return is_free(reader) ? reader : Node();
  }

  /// Returns what the next node adds to the result, or null if that node is no `add`.
  Value next_term() const {
    const Node sum = next();
    return is(sum, base::OpKind::kAdd) ? base::Binary(sum).other_than(found_.output()) : Value();
  }

  Node take(Node node) {
    found_.nodes.push_back(node.get());
    return node;
  }

  Value take_bias() {
    const Value term = rules_.bias ? next_term() : Value();
    if (!term || !is_matmul_bias(term, head_)) {
      return {};
    }
    take(next());
    return term;
  }

  Value take_residual() {
    const Value term = rules_.residual ? next_term() : Value();
    if (!term || !rules_.residual(term, found_.output())) {
      return {};
    }
    take(next());
    return term;
  }

  Node take_activation() {
    const Node node = next();
    if (const auto pair = rules_.fake_quantize ? as_fake_quantize(node) : std::nullopt;
        pair && is_free(pair->dequantize)) {
      take(node);
      take(pair->dequantize);
      return node;
    }
    const bool is_fused =
        rules_.activation && base::Unary::matches(node) && rules_.activation(node);
    return is_fused ? take(node) : Node();
  }

  void take_post_ops() {
    while (rules_.post_op) {
      const Value result = found_.output();
      const auto readers = result.users();
      const bool has_one_reader = !result.is_output() && !readers.empty() &&
                                  std::ranges::count(readers, readers[0]) == std::ssize(readers);
      if (!has_one_reader || !is_free(readers[0]) || !rules_.post_op(readers[0], result)) {
        return;
      }
      found_.post_ops.push_back(take(readers[0]));
    }
  }

  Node head_;
  const EpilogueRules& rules_;
  Epilogue found_;
};

}  // namespace detail

/// Returns the longest epilogue of `head` that the rules allow. The head may be any node with one
/// output, such as a pooling or an `add` whose kernel can also apply an activation.
inline Epilogue match_epilogue(Node head, const EpilogueRules& rules) {
  return detail::EpilogueMatcher(head, rules).match();
}

}  // namespace hexrun::sdk
