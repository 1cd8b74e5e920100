// The two operators that the core runs itself, in the domain "core". `builder.h` defines them.
#pragma once

#include "ir/graph.hpp"
#include "ir/op_set.hpp"

namespace hexrun::core {

const OpSet& control_ops();

bool is_control(const hxr_op* definition);
bool is_loop(const Node& node);

}  // namespace hexrun::core
