// A shader variant as shaders/embed_shaders.py embeds it in a plugin.
#pragma once

#include <span>
#include <string_view>

namespace hexrun::gpu {

struct ShaderCode {
  std::string_view name;  ///< For example "gemm_64x32", or "gemm_64x32_f16" for fp16 storage.
  std::string_view code;  ///< SPIR-V for Vulkan, and preprocessed source for OpenCL.
};

}  // namespace hexrun::gpu
