// Typed views of the `base` operators, which name each operand and attribute.
//
//   const base::Conv conv(node);                       // Throws unless it is a convolution.
//   const sdk::Constant weights = conv.weights().load();
//   if (conv.bias()) { ... }                           // An operand that is left out is null.
//   shapes[conv.x()];                                  // Its shape, in `instantiate`.
//   call.input(conv.x());                              // Its tensor, in a kernel's run.
//   if (const auto pool = base::as<base::Pool>(node)) { ... }
//
// A view is a node with more accessors, and is as cheap to copy. docs/reference/operators.md says
// what each operator computes.
#pragma once

#include "hexrun/base/operators/elementwise.hpp"
#include "hexrun/base/operators/language.hpp"
#include "hexrun/base/operators/layers.hpp"
#include "hexrun/base/operators/movement.hpp"
#include "hexrun/base/operators/reductions.hpp"
