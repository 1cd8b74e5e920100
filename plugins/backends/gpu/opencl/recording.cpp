// A plan's dispatches as kernel objects whose arguments are set once. OpenCL 1.2 cannot record
// commands, so each run enqueues them.
#include "gpu/opencl/engine.hpp"

namespace hexrun::opencl {
namespace {

cl_mem memory_of(const gpu::Region& region) {
  return static_cast<const Buffer*>(region.buffer)->handle.get();
}

class Recording : public gpu::Recording {
 public:
  Recording(Engine& engine, std::span<const gpu::Dispatch> dispatches, bool timed)
      : engine_(engine), queue_(engine.queue(timed)), timed_(timed) {
    for (const gpu::Dispatch& dispatch : dispatches) {
      const Owned<cl_kernel> kernel = static_cast<const Pipeline*>(dispatch.pipeline)->new_kernel();
      cl_uint argument = 0;
      for (const gpu::Region& region : dispatch.bindings) {
        cl_mem memory = memory_of(region);
        const cl_uint offset = region.offset / 16;
        check(cl().SetKernelArg(kernel.get(), argument++, sizeof(cl_mem), &memory),
              "clSetKernelArg");
        check(cl().SetKernelArg(kernel.get(), argument++, sizeof offset, &offset),
              "clSetKernelArg");
      }
      steps_.push_back({kernel, {size_t{dispatch.groups[0]} * THREADS, dispatch.groups[1]}});
    }
  }

  std::vector<uint64_t> run(std::span<const gpu::Copy> before,
                            std::span<const gpu::Copy> after) override {
    const auto turn = engine_.take_turn();
    events_.clear();
    try {
      std::ranges::for_each(before, [&](const gpu::Copy& one) { enqueue(one); });
      std::ranges::for_each(steps_, [&](const Step& one) { enqueue(one); });
      std::ranges::for_each(after, [&](const gpu::Copy& one) { enqueue(one); });
      wait();
    } catch (const Error& error) {
      cl().Finish(queue_);  // What was enqueued must not go on using the caller's memory.
      if (error.status() == HXR_ERROR_DEVICE) {
        engine_.give_up();
      }
      throw;
    }
    return timed_ ? durations(before.size()) : std::vector<uint64_t>();
  }

 private:
  struct Step {
    Owned<cl_kernel> kernel;
    std::array<size_t, 2> threads;
  };

  /// Calls a clEnqueue function, whose last three arguments are its events.
  template <class Function, class... Arguments>
  void call(std::string_view what, Function function, Arguments... arguments) {
    cl_event event = nullptr;
    check(function(queue_, arguments..., 0, nullptr, &event), what);
    events_.emplace_back(event, cl().ReleaseEvent);
  }

  void enqueue(const gpu::Copy& copy) {
    const auto& [from, to] = copy;
    if (from.buffer->host != nullptr) {
      call("clEnqueueWriteBuffer", cl().EnqueueWriteBuffer, memory_of(to), CL_FALSE, to.offset,
           from.bytes, from.buffer->host + from.offset);
    } else if (to.buffer->host != nullptr) {
      call("clEnqueueReadBuffer", cl().EnqueueReadBuffer, memory_of(from), CL_FALSE, from.offset,
           from.bytes, to.buffer->host + to.offset);
    } else {
      call("clEnqueueCopyBuffer", cl().EnqueueCopyBuffer, memory_of(from), memory_of(to),
           from.offset, to.offset, from.bytes);
    }
  }

  void enqueue(const Step& step) {
    static constexpr std::array<size_t, 2> kGroup{THREADS, 1};
    call("clEnqueueNDRangeKernel", cl().EnqueueNDRangeKernel, step.kernel.get(), 2, nullptr,
         step.threads.data(), kGroup.data());
  }

  /// For all the events, since the last does not show that an earlier command failed.
  void wait() const {
    std::vector<cl_event> all(events_.size());
    std::ranges::transform(events_, all.begin(), &Owned<cl_event>::get);
    if (!all.empty()) {
      check(cl().WaitForEvents(all.size(), all.data()), "clWaitForEvents");
    }
  }

  std::vector<uint64_t> durations(size_t first_step) const {
    std::vector<uint64_t> nanoseconds(steps_.size() + 2);
    for (size_t i = 0; i < events_.size(); ++i) {
      const auto time = [&](cl_profiling_info when) {
        return ask<cl_ulong>(cl().GetEventProfilingInfo, events_[i].get(), when);
      };
      const size_t row = i < first_step ? 0 : std::min(i - first_step, steps_.size()) + 1;
      nanoseconds[row] += time(CL_PROFILING_COMMAND_END) - time(CL_PROFILING_COMMAND_START);
    }
    return nanoseconds;
  }

  Engine& engine_;
  cl_command_queue queue_;
  bool timed_;
  std::vector<Step> steps_;
  std::vector<Owned<cl_event>> events_;
};

}  // namespace

std::unique_ptr<gpu::Recording> Engine::record(std::span<const gpu::Dispatch> dispatches,
                                               bool timed) {
  const auto turn = take_turn();
  return std::make_unique<Recording>(*this, dispatches, timed);
}

}  // namespace hexrun::opencl
