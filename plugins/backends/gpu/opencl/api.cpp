#include "gpu/opencl/api.hpp"

#include "gpu/runtime/loader_library.hpp"

namespace hexrun::opencl {

const Api& cl() {
  static const Api api = [] {
    const gpu::DriverLibrary loader("libOpenCL.so.1");
#define HEXRUN_LOAD(name) loader.find<decltype(&cl##name)>("cl" #name),
    return Api{HEXRUN_OPENCL_FUNCTIONS(HEXRUN_LOAD)};
#undef HEXRUN_LOAD
  }();
  return api;
}

void check(cl_int status, std::string_view what) {
  switch (status) {
    case CL_SUCCESS:
      return;
    case CL_OUT_OF_HOST_MEMORY:
      fail(HXR_ERROR_MEMORY, "the host is out of memory (", what, ")");
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
      fail(HXR_ERROR_MEMORY, "the device is out of memory (", what, ")");
    case CL_OUT_OF_RESOURCES:
    case CL_DEVICE_NOT_AVAILABLE:
    case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST:
      fail(HXR_ERROR_DEVICE, "the device was lost, or is out of resources (", what, ", error ",
           status, ")");
    default:
      fail(HXR_ERROR_DEVICE, what, " failed with OpenCL error ", status);
  }
}

}  // namespace hexrun::opencl
