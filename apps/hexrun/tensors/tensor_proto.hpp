// ONNX's saved tensors, such as the input_0.pb of its test data.
#pragma once

#include "hexrun/hexrun.hpp"
#include "tensors/array.hpp"

namespace hexrun::cli {

Array parse_tensor_proto(const Runtime& runtime, std::string file);

}  // namespace hexrun::cli
