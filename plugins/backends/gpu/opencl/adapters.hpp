// The machine's OpenCL devices, and what each can do.
#pragma once

#include "gpu/opencl/api.hpp"
#include "gpu/runtime/engine.hpp"

namespace hexrun::opencl {

struct Adapter {
  cl_platform_id platform;
  cl_device_id handle;
  sdk::DeviceInfo info;
  gpu::Limits limits;
};

/// The best first: hardware before software, and then by the number of compute units.
std::vector<Adapter> adapters();

}  // namespace hexrun::opencl
