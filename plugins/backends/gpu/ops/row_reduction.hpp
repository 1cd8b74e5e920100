// Dispatches the shaders that are built on shaders/row_reduction.glsl, in which several threads
// share each row along the axis `outer`.
#pragma once

#include "gpu/plan/planner.hpp"

namespace hexrun::gpu {

/// The views must have six axes, and the rows run along the axis `outer` of A.
void dispatch_rows(Planner& planner, std::string_view shader, ShaderArgs& args);

/// Does the same for views of any rank, whose rows run along `axis`.
void dispatch_rows_along(Planner& planner, std::string_view shader, const ShaderArgs& args,
                         size_t axis);

}  // namespace hexrun::gpu
