// Finds the batch and the number of tokens of an activation from the shapes of a model's inputs.
//
// A decoder's positions depend on the number of new tokens. Taken from the shape of a query, that
// number would depend on every matmul before it. Taken from the model's input, it is the same node
// in all layers, and the host can compute the positions before the first of them.
#pragma once

#include "operands.hpp"

namespace hexrun::microsoft {

/// Returns the first two extents of x[batch, tokens, channels], as a list.
Term token_extents(Builder builder, Value x);

/// Whether two such activations surely have the same batch and tokens.
bool have_same_tokens(Value a, Value b);

}  // namespace hexrun::microsoft
