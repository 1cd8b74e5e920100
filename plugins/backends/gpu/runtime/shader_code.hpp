// A kernel as the build embeds it: SPIR-V, or OpenCL C.
#pragma once

#include <span>
#include <string_view>

namespace hexrun::gpu {

struct KernelCode {
  const char* name;
  const char* bytes;
  size_t size;

  std::string_view code() const { return {bytes, size}; }
};

}  // namespace hexrun::gpu
