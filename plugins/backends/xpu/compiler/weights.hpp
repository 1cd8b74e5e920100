// Quantises a layer's weights to int16, arranges them as the device calls want, and uploads them.
#pragma once

#include "xpu/compiler/layer.hpp"

namespace hexrun::xpu {

/// Uploads weights that are int16 already, and whose real maximum is `largest`. `bias` is null, or
/// has `shape[0]` elements.
Filter upload_filter(Engine& engine, Shape shape, const int16_t* weights, float largest,
                     const float* bias);

/// Returns the filters of a convolution, a transposed one or a matmul. `bias` may be null.
std::vector<Filter> upload_weights(Engine& engine, const Layer& layer, Value weights, Value bias);

}  // namespace hexrun::xpu
