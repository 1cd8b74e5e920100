// The elementwise operators that no GEMM has taken into its epilogue. Neighbours are fused into a
// *group*, whose nodes only each other read, but for the last.
#include "cpu/elementwise/operators.hpp"

#include "cpu/elementwise/program.hpp"
#include "cpu/plan/operator_table.hpp"
#include "cpu/quantization/patterns.hpp"

namespace hexrun::cpu {
namespace {

/// The nodes of a group, in the partition's order.
class GroupFinder {
 public:
  GroupFinder(const Compiler& compiler, Node head) : compiler_(compiler), nodes_{head} {
    take_readers();
    take_producers();
  }

  const std::vector<Node>& nodes() const { return nodes_; }

 private:
  bool can_join(Node node) const {
    return node && nodes_.size() < ElementProgram::kMaxInstructions && compiler_.is_free(node) &&
           element_function_of(compiler_.kernels(), node) && !quantized_pool_from(node);
  }

  bool contains(Node node) const { return std::ranges::count(nodes_, node) > 0; }

  bool is_inner(Value value) const {
    return !value.is_output() &&
           std::ranges::all_of(value.users(), [&](Node reader) { return contains(reader); });
  }

  /// Returns the earliest node outside the group that reads one in it, or null.
  Node first_outside_reader() const {
    Node first;
    for (const Node node : nodes_) {
      for (const Node reader : node.output().users()) {
        if (!contains(reader) &&
            (!first || compiler_.position(reader) < compiler_.position(first))) {
          first = reader;
        }
      }
    }
    return first;
  }

  /// Takes the readers in order, and then goes back to the last point with a single result.
  void take_readers() {
    size_t closed = 1;
    while (nodes_.back().output().users().size() < ElementProgram::kMaxInstructions) {
      const Node next = first_outside_reader();
      if (!can_join(next)) {
        break;
      }
      nodes_.push_back(next);
      if (std::all_of(nodes_.begin(), nodes_.end() - 1,
                      [&](Node node) { return is_inner(node.output()); })) {
        closed = nodes_.size();
      }
    }
    nodes_.resize(closed);
  }

  /// Takes the other branches that end in the group, from the last node back. The bytes that a
  /// quantised sum reads are left to the layer that makes them.
  void take_producers() {
    const auto position = [&](Node node) { return compiler_.position(node); };
    for (size_t done = 0; done < nodes_.size(); ++done) {
      const Node reader = nodes_[nodes_.size() - 1 - done];
      if (quantized_sum_from(reader)) {
        continue;
      }
      for (const Value input : reader.inputs()) {
        const Node source = input.producer();
        if (source && !contains(source) && is_inner(input) && can_join(source)) {
          nodes_.insert(std::ranges::upper_bound(nodes_, position(source), {}, position), source);
        }
      }
    }
  }

  const Compiler& compiler_;
  std::vector<Node> nodes_;
};

class ElementwiseGroup {
 public:
  ElementwiseGroup(Compiler& compiler, Node head) {
    const GroupFinder finder(compiler, head);
    for (const Node node : finder.nodes()) {
      compiler.take(node);
      compiler.keep_inputs(node);
      members_.push_back({node, element_function_of(compiler.kernels(), node).value()});
      if (const auto sum = quantized_sum_from(node)) {
        sums_.push_back(*sum);
      }
    }
  }

  /// A node whose result is broadcast is a pass of its own, so that nothing is computed twice.
  void operator()(Planner& planner) const {
    const int64_t size = planner.tensor(members_.back().node.output()).size();
    for (const Member& member : members_) {
      if (&member == &members_.back() || planner.tensor(member.node.output()).size() != size) {
        plan_pass(planner, member);
      }
    }
  }

 private:
  using Slot = ElementProgram::Slot;

  struct Member {
    Node node;
    ElementFunction function;
  };

  struct Pass {
    ElementProgram program;
    std::map<const Member*, Slot> results;
  };

  /// Returns the member that makes the value, unless a step has made it already.
  const Member* unplanned_source(const Planner& planner, Value value) const {
    const auto found = std::ranges::find(members_, value.producer(), &Member::node);
    return found != members_.end() && !planner.views().find(value) ? &*found : nullptr;
  }

  /// Returns the quantised sum that ends at the member, if this pass is to compute all of it.
  const QuantizedSumNodes* sum_ending_at(const Planner& planner, const Member& member) const {
    const auto found = std::ranges::find(sums_, member.node, &QuantizedSumNodes::quantize);
    const auto is_unplanned = [&](Node node) {
      return unplanned_source(planner, node.output()) != nullptr;
    };
    return found != sums_.end() && is_unplanned(member.node.input(0).producer()) &&
                   std::ranges::all_of(found->dequantizes, is_unplanned)
               ? &*found
               : nullptr;
  }

  Slot emit(Planner& planner, const Member& member, Pass& pass) const {
    if (!pass.results.contains(&member)) {
      const QuantizedSumNodes* sum = sum_ending_at(planner, member);
      const ElementFunction function =
          sum != nullptr ? sum_function(planner.kernels(), sum->sum) : member.function;
      std::vector<Slot> operands;
      for (size_t i = 0; i < function.arity; ++i) {
        const Value input = sum != nullptr ? sum->dequantizes[i].input(0) : member.node.input(i);
        const Member* source = unplanned_source(planner, input);
        operands.push_back(source != nullptr ? emit(planner, *source, pass)
                                             : pass.program.add_input(planner.view(input)));
      }
      pass.results[&member] = pass.program.add_instruction(function, operands);
    }
    return pass.results[&member];
  }

  /// If the program is too large, its operands become passes of their own.
  void plan_pass(Planner& planner, const Member& member) const {
    Pass pass;
    emit(planner, member, pass);
    if (pass.program.fits()) {
      pass.program.plan(planner, "elementwise", member.node.output());
      if (&member != &members_.back()) {
        planner.detach_last_step();
      }
      return;
    }
    for (const Value input : member.node.inputs()) {
      if (const Member* source = unplanned_source(planner, input)) {
        plan_pass(planner, *source);
      }
    }
    plan_pass(planner, member);
  }

  std::vector<Member> members_;
  std::vector<QuantizedSumNodes> sums_;
};

}  // namespace

Operation compile_elementwise(Compiler& compiler, Node node) {
  return ElementwiseGroup(compiler, node);
}

// Every instruction set has the same rows, so any one table serves for the check.
OperatorRows elementwise_operators(const Kernels& kernels) {
  const auto check = [&kernels](Node node) {
    supported_if(element_function_of(kernels, node).has_value(), "the CPU backend has no ",
                 node.op(), " from ", name_of(node.inputs().back().dtype()), " to ",
                 name_of(node.output().dtype()));
  };
  OperatorRows rows{{OpKind::kActivation, compile_elementwise, check, kAnyType}};
  for (const base::OpName& row : base::kOpNames) {
    if (row.kind <= OpKind::kDequantize && row.kind != OpKind::kNarrow) {
      rows.push_back({row.kind, compile_elementwise, check, kAnyType});
    }
  }
  return rows;
}

}  // namespace hexrun::cpu
