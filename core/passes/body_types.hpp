// The types that a body would give, worked out without running it.
#pragma once

#include "ir/graph.hpp"
#include "loader/registry.hpp"

namespace hexrun::core {

/// `inputs` are the types of its first inputs. An output that only a run can tell has no rank.
Tensors infer_body(const Graph& body, const Tensors& inputs, const Registry& registry);

/// The type of `count` items, one after another along a new first axis.
Tensor stacked_type(const Tensor& item, int64_t count);

}  // namespace hexrun::core
