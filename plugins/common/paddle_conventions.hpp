// What the Paddle format and the "paddle" op set agree on.
//
// A node's attributes "@inputs" and "@outputs" give the slot of each of its inputs and outputs. The
// packed offsets of the tensors in a slot "X" are the slot "X@lod". A tensor array is a list of
// int64, which is empty for an empty array.
#pragma once

#include <map>

#include "hexrun/dtype.hpp"

namespace hexrun {

inline hxr_dtype from_paddle_dtype(int64_t code) {
  static const std::map<int64_t, hxr_dtype> dtypes{
      {0, HXR_BOOL},  {1, HXR_I16},  {2, HXR_I32},  {3, HXR_I64}, {4, HXR_F16},
      {5, HXR_F32},   {6, HXR_F64},  {19, HXR_U64}, {20, HXR_U8}, {21, HXR_I8},
      {22, HXR_BF16}, {37, HXR_U32}, {38, HXR_U64}};
  supported_if(dtypes.contains(code), "Paddle's element type ", code, " is not implemented");
  return dtypes.at(code);
}

}  // namespace hexrun
