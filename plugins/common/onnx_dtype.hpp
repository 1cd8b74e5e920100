// ONNX's codes for element types, which its files, its operators and saved tensors all use.
#pragma once

#include "hexrun/dtype.hpp"

namespace hexrun {

/// Throws HXR_ERROR_UNSUPPORTED, with ONNX's name for it, for a type that Hexrun lacks.
inline hxr_dtype from_onnx_dtype(int64_t code) {
  struct Row {
    hxr_dtype dtype;
    std::string_view name;
  };
  // clang-format off
  static constexpr std::array<Row, 29> kRows{{
      {HXR_NO_DTYPE}, {HXR_F32}, {HXR_U8}, {HXR_I8}, {HXR_U16}, {HXR_I16}, {HXR_I32}, {HXR_I64},
      {0, "string"}, {HXR_BOOL}, {HXR_F16}, {HXR_F64}, {HXR_U32}, {HXR_U64}, {0, "complex64"},
      {0, "complex128"}, {HXR_BF16}, {0, "float8e4m3fn"}, {0, "float8e4m3fnuz"}, {0, "float8e5m2"},
      {0, "float8e5m2fnuz"}, {0, "uint4"}, {0, "int4"}, {0, "float4e2m1"}, {0, "float8e8m0"},
      {0, "uint2"}, {0, "int2"}, {0, "float6e2m3"}, {0, "float6e3m2"}}};
  // clang-format on
  require(code > 0, "the element type must be one of ONNX's, but is undefined (code ", code, ")");
  supported_if(code < std::ssize(kRows), "the element type ", code, " is not implemented");
  supported_if(kRows[code].name.empty(), "the element type ", kRows[code].name,
               " is not implemented");
  return kRows[code].dtype;
}

}  // namespace hexrun
