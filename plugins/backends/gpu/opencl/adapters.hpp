// The machine's OpenCL devices, and what each of them can do.
#pragma once

#include "gpu/opencl/api.hpp"
#include "gpu/runtime/engine.hpp"

namespace hexrun::opencl {

/// A device that has not been opened.
struct Adapter {
  cl::Platform platform;
  cl::Device device;
  sdk::DeviceInfo info;
  gpu::Limits limits;
};

/// Returns the best first: hardware before software, and then by the number of compute units.
std::vector<Adapter> list_adapters();

}  // namespace hexrun::opencl
