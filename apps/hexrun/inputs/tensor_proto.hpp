// Reads an ONNX TensorProto file, such as the input_0.pb of ONNX's test data.
#pragma once

#include "hexrun/hexrun.hpp"
#include "lib/tensors/array.hpp"

namespace hexrun::cli {

Array parse_tensor_proto(const Runtime& runtime, std::string file);

}  // namespace hexrun::cli
