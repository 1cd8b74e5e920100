#include "gpu/opencl/engine.hpp"

namespace hexrun::opencl {
namespace {

std::string binary_of(cl_program program) {
  std::string binary(ask<size_t>(cl().GetProgramInfo, program, CL_PROGRAM_BINARY_SIZES), '\0');
  char* start = binary.data();
  check(cl().GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof start, &start, nullptr),
        "clGetProgramInfo");
  return binary;
}

}  // namespace

Engine::Engine(const Adapter& adapter)
    : device_(adapter.handle), is_software_((adapter.info.flags & HXR_DEVICE_EMULATED) != 0) {
  limits_ = adapter.limits;
  kernels_ = kKernels;
  identity_ =
      adapter.info.description + ask<std::string>(cl().GetDeviceInfo, device_, CL_DRIVER_VERSION);
  const std::array<cl_context_properties, 3> platform{
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(adapter.platform), 0};
  context_ = make("clCreateContext", cl().ReleaseContext, cl().CreateContext, platform.data(), 1,
                  &device_, nullptr, nullptr);
  const auto new_queue = [&](cl_command_queue_properties properties) {
    return make("clCreateCommandQueue", cl().ReleaseCommandQueue, cl().CreateCommandQueue,
                context_.get(), device_, properties);
  };
  queue_ = new_queue(0);
  timed_queue_ = new_queue(CL_QUEUE_PROFILING_ENABLE);
}

std::unique_ptr<gpu::Buffer> Engine::new_buffer(size_t bytes, gpu::Memory memory) {
  const auto turn = take_turn();
  const bool is_staging = memory == gpu::Memory::kStaging;
  auto buffer = std::make_unique<Buffer>();
  cl_int status = CL_SUCCESS;
  cl_mem handle = cl().CreateBuffer(context_.get(),
                                    CL_MEM_READ_WRITE | (is_staging ? CL_MEM_ALLOC_HOST_PTR : 0),
                                    bytes, nullptr, &status);
  check(status, "clCreateBuffer");
  void* mapped =
      is_staging ? cl().EnqueueMapBuffer(queue_.get(), handle, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                                         0, bytes, 0, nullptr, nullptr, &status)
                 : nullptr;
  buffer->host = static_cast<std::byte*>(mapped);
  buffer->handle.reset(handle, [this, mapped](cl_mem owned) {
    const auto last_turn = take_turn();
    if (mapped != nullptr) {
      cl().EnqueueUnmapMemObject(queue_.get(), owned, mapped, 0, nullptr, nullptr);
      cl().Finish(queue_.get());
    }
    cl().ReleaseMemObject(owned);
  });
  check(status, "clEnqueueMapBuffer");
  return buffer;
}

cl_int Engine::build(const Owned<cl_program>& program) const {
  return cl().BuildProgram(program.get(), 1, &device_, "-cl-std=CL1.2 -w", nullptr, nullptr);
}

// Null if the driver does not take it.
Owned<cl_program> Engine::from_binary(std::string_view binary) const {
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const size_t size = binary.size();
  cl_program handle = size > 0 ? cl().CreateProgramWithBinary(context_.get(), 1, &device_, &size,
                                                              &bytes, nullptr, nullptr)
                               : nullptr;
  if (handle == nullptr) {
    return nullptr;
  }
  const Owned<cl_program> program(handle, cl().ReleaseProgram);
  return build(program) == CL_SUCCESS ? program : nullptr;
}

Owned<cl_program> Engine::from_source(std::string_view code) const {
  const char* start = code.data();
  const size_t size = code.size();
  auto program = make("clCreateProgramWithSource", cl().ReleaseProgram,
                      cl().CreateProgramWithSource, context_.get(), 1, &start, &size);
  const cl_int status = build(program);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    fail(HXR_ERROR_UNSUPPORTED, "the driver refuses it: ",
         ask<std::string>(cl().GetProgramBuildInfo, program.get(), device_, CL_PROGRAM_BUILD_LOG));
  }
  check(status, "clBuildProgram");
  return program;
}

std::unique_ptr<gpu::Pipeline> Engine::new_pipeline(std::string_view code, std::string& binary) {
  auto pipeline = std::make_unique<Pipeline>();
  pipeline->program = from_binary(binary);
  if (!pipeline->program) {
    pipeline->program = from_source(code);
    binary = binary_of(pipeline->program.get());
  }
  const auto threads = ask<size_t>(cl().GetKernelWorkGroupInfo, pipeline->new_kernel().get(),
                                   device_, CL_KERNEL_WORK_GROUP_SIZE);
  supported_if(threads >= THREADS, "the device can run only ", threads, " of its threads together");
  return pipeline;
}

}  // namespace hexrun::opencl
