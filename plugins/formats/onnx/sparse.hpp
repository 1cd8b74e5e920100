// Reads a sparse tensor as a scatter of its values into zeros. The host folds that like any other
// constant, so the dense tensor is within the limits, and exists only while a backend packs it.
#pragma once

#include "hexrun/abi/format.h"
#include "hexrun/sdk/builder.hpp"
#include "messages.hpp"

namespace hexrun::onnx {

sdk::Value add_sparse(const SparseTensorProto& tensor, const std::string& name,
                      const hxr_source& source, sdk::Builder builder);

}  // namespace hexrun::onnx
