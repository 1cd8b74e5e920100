// What all the typed views of the `base` operators share. `base/operators.hpp` introduces them.
#pragma once

#include "hexrun/base/op_kind.hpp"

namespace hexrun::base {

/// A node that is known to be one of a few operators. It can be passed wherever a node can.
class OperatorView : public sdk::Node {
 protected:
  /// A view of the wrong operator is a mistake in the plugin, so it throws HXR_ERROR_INTERNAL.
  OperatorView(sdk::Node node, bool is_match, const char* view) : Node(node) {
    if (!is_match) {
      fail(HXR_ERROR_INTERNAL, "the view ", view, " does not describe ",
           node ? text("the operator '", node.op(), "'") : "a null node");
    }
  }

  sdk::Operand operand(size_t index) const { return {input(index), index}; }
};

/// Returns the view if it describes the node, which may be null.
template <class View>
std::optional<View> as(sdk::Node node) {
  return View::matches(node) ? std::optional(View(node)) : std::nullopt;
}

/// Returns the first input of any operator, for code that treats many operators alike.
inline sdk::Operand first_input(sdk::Node node) { return {node.input(0), 0}; }

}  // namespace hexrun::base
