// The OpenCL C++ bindings (OpenCL-CLHPP), and their exceptions as Hexrun's errors. lazy_loader.cpp
// supplies the C functions that the bindings call.
#pragma once

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 120
// A device of OpenCL 1.1 is never used, but it is listed. With this minimum the bindings do not
// call clRetainDevice on such a device, whose driver lacks that function.
#define CL_HPP_MINIMUM_OPENCL_VERSION 110
#include <CL/opencl.hpp>

#include "hexrun/error.hpp"

namespace hexrun::opencl {

/// Returns an HXR_ERROR_MEMORY or an HXR_ERROR_DEVICE.
Error to_error(const cl::Error& error);

/// Calls `action`, and turns the bindings' exceptions into Errors.
template <class Action>
decltype(auto) checked(const Action& action) {
  try {
    return action();
  } catch (const cl::Error& error) {
    throw to_error(error);
  }
}

}  // namespace hexrun::opencl
