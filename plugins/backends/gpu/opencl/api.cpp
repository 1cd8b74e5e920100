#include "gpu/opencl/api.hpp"

namespace hexrun::opencl {

Error to_error(const cl::Error& error) {
  const std::string detail = text(" (", error.what(), ", error ", error.err(), ")");
  switch (error.err()) {
    case CL_OUT_OF_HOST_MEMORY:
      return {HXR_ERROR_MEMORY, "the host is out of memory" + detail};
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
      return {HXR_ERROR_MEMORY, "the device is out of memory" + detail};
    case CL_OUT_OF_RESOURCES:
    case CL_DEVICE_NOT_AVAILABLE:
    case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST:
      return {HXR_ERROR_DEVICE, "the device was lost, or is out of resources" + detail};
    default:
      return {HXR_ERROR_DEVICE, "an OpenCL call failed" + detail};
  }
}

}  // namespace hexrun::opencl
