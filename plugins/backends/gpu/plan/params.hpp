// The kernels' own structs, for C++.
#pragma once

namespace hexrun::gpu {

#define STRUCT(name) struct name
#include "gpu/shaders/params.h"
#undef STRUCT

static_assert(sizeof(Operand) % 16 == 0 && sizeof(Instruction) % 16 == 0 &&
              sizeof(Slide) % 16 == 0);

}  // namespace hexrun::gpu
