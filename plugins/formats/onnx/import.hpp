// Builds the host's graph from a parsed model. ONNX's default domain becomes the op set "onnx".
#pragma once

#include "hexrun/sdk/builder.hpp"
#include "messages.hpp"

namespace hexrun::onnx {

void import_model(const ModelProto& model, const hxr_source& source, sdk::Builder builder);

}  // namespace hexrun::onnx
