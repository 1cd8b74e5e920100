// OpenCL's functions, from an ICD loader that is opened on first use, and its errors as exceptions.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>

// clang-format off
#define HEXRUN_OPENCL_FUNCTIONS(X)                                                               \
  X(BuildProgram) X(CreateBuffer) X(CreateCommandQueue) X(CreateContext) X(CreateKernel)         \
  X(CreateProgramWithBinary) X(CreateProgramWithSource) X(EnqueueCopyBuffer) X(EnqueueMapBuffer) \
  X(EnqueueNDRangeKernel) X(EnqueueReadBuffer) X(EnqueueUnmapMemObject) X(EnqueueWriteBuffer)    \
  X(Finish) X(GetDeviceIDs) X(GetDeviceInfo) X(GetEventProfilingInfo) X(GetKernelWorkGroupInfo)  \
  X(GetPlatformIDs) X(GetProgramBuildInfo) X(GetProgramInfo) X(ReleaseCommandQueue)              \
  X(ReleaseContext) X(ReleaseEvent) X(ReleaseKernel) X(ReleaseMemObject) X(ReleaseProgram)       \
  X(SetKernelArg) X(WaitForEvents)
// clang-format on

namespace hexrun::opencl {

struct Api {
#define HEXRUN_DECLARE(name) decltype(&cl##name) name;  // NOLINT: it is a member's name.
  HEXRUN_OPENCL_FUNCTIONS(HEXRUN_DECLARE)
#undef HEXRUN_DECLARE
};

/// Throws HXR_ERROR_DEVICE if there is no loader.
const Api& cl();

/// Throws HXR_ERROR_MEMORY or HXR_ERROR_DEVICE. `what` is the function that was called.
void check(cl_int status, std::string_view what);

template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

/// Calls a function whose last argument takes its status.
template <class Handle, class Create, class... Arguments>
Owned<Handle> make(std::string_view what, cl_int (*release)(Handle), Create create,
                   Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  Handle handle = create(arguments..., &status);
  check(status, what);
  return {handle, release};
}

/// Calls a clGet...Info function, whose last three arguments say where its answer goes.
template <class T, class Query, class... Arguments>
T ask(Query query, Arguments... arguments) {
  T answer{};
  if constexpr (std::is_same_v<T, std::string>) {
    size_t size = 0;
    check(query(arguments..., 0, nullptr, &size), "a query");
    answer.resize(size);
    check(query(arguments..., size, answer.data(), nullptr), "a query");
    return answer.substr(0, answer.find('\0'));
  } else {
    check(query(arguments..., sizeof answer, &answer, nullptr), "a query");
    return answer;
  }
}

}  // namespace hexrun::opencl
