// `arg_max_pool`, which gives the index of the maximum of each window, in the whole input.
#pragma once

#include "cpu/plan/compiler.hpp"

namespace hexrun::cpu {

Operation compile_arg_max_pool(Compiler& compiler, Node node);
void check_arg_max_pool(Node node);

}  // namespace hexrun::cpu
