// An open OpenCL device: its queues, its memory and its programs.
#pragma once

#include "gpu/opencl/adapters.hpp"

namespace hexrun::opencl {

extern const std::span<const gpu::KernelCode> kKernels;

/// Staging memory is a buffer that stays mapped, which drivers pin, and so copy fastest.
struct Buffer : gpu::Buffer {
  Owned<cl_mem> handle;
};

struct Pipeline : gpu::Pipeline {
  Owned<cl_program> program;

  Owned<cl_kernel> new_kernel() const {
    return make("clCreateKernel", cl().ReleaseKernel, cl().CreateKernel, program.get(), "run");
  }
};

class Engine : public gpu::Engine {
 public:
  explicit Engine(const Adapter& adapter);
  ~Engine() override { release_pipelines(); }

  std::unique_ptr<gpu::Recording> record(std::span<const gpu::Dispatch> dispatches,
                                         bool timed) override;

  /// Each runs its commands in order.
  cl_command_queue queue(bool timed) const { return timed ? timed_queue_.get() : queue_.get(); }

  /// Held while memory or queues are used. Only a software device is locked: Oclgrind is not safe
  /// for threads, and such devices gain nothing by them.
  std::unique_lock<std::recursive_mutex> take_turn() {
    return is_software_ ? std::unique_lock(turn_) : std::unique_lock<std::recursive_mutex>();
  }

  /// Later sessions open the device anew.
  void give_up() { is_lost_ = true; }

 private:
  std::unique_ptr<gpu::Buffer> new_buffer(size_t bytes, gpu::Memory memory) override;
  std::unique_ptr<gpu::Pipeline> new_pipeline(std::string_view code, std::string& binary) override;

  cl_int build(const Owned<cl_program>& program) const;
  Owned<cl_program> from_binary(std::string_view binary) const;
  Owned<cl_program> from_source(std::string_view code) const;

  cl_device_id device_;
  bool is_software_;
  std::recursive_mutex turn_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
  Owned<cl_command_queue> timed_queue_;
};

}  // namespace hexrun::opencl
