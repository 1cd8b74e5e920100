// The structs and constants of shaders/params.h, for C++.
#pragma once

namespace hexrun::gpu {

#define STRUCT(name) struct name
#include "gpu/shaders/params.h"
#undef STRUCT

static_assert(sizeof(Index) % 16 == 0 && sizeof(TensorDesc) % 16 == 0 && sizeof(PostOp) % 16 == 0 &&
                  sizeof(Window) % 16 == 0 && sizeof(Params) % 16 == 0,
              "std140 pads each struct to 16 bytes, and C++ does not");

}  // namespace hexrun::gpu
