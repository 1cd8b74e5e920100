#include "worker/backend_host.hpp"

#include "base/boundary.hpp"
#include "base/log.hpp"
#include "base/scratch_pool.hpp"
#include "worker/lane_call.hpp"

namespace hexrun::isolation {

using core::check;

struct BackendHost::Program {
  std::optional<ReadGraph> graph;
  core::Tensors sections;  ///< These four are its blob.
  std::vector<const void*> starts;
  std::vector<size_t> sizes;
  hxr_blob blob{};
  std::shared_ptr<hxr_program> handle;
};

struct BackendHost::Instance {
  std::shared_ptr<const Program> program;
  std::shared_ptr<hxr_instance> handle;
  size_t scratch_bytes = 0;
  core::Tensors inputs;
  core::Tensors outputs;
};

struct BackendHost::Lane {
  SharedMemory& memory;
  core::ScratchPool scratch;
};

BackendHost::BackendHost(size_t threads, const std::string& backend,
                         std::vector<std::filesystem::path> files, const HostLink& link)
    : link_(link), threads_(threads), registry_({.files = std::move(files), .only_files = true}) {
  const auto found = std::ranges::find(registry_.backends(), backend, &hxr_backend::name);
  require(found != registry_.backends().end(), "the plugin no longer has the backend '", backend,
          "'");
  backend_.emplace(registry_, **found);
}

void BackendHost::serve(const Channel& channel, SharedMemory& memory) {
  Lane lane{memory};
  while (true) {
    Reader request(channel.receive());
    channel.send(reply_from([&](Writer& reply) { answer(request, reply, lane); }).bytes());
  }
}

// As in the real host, a device that only waits takes none of the threads.
void BackendHost::answer(Reader& request, Writer& reply, Lane& lane) {
  const auto kind = request.get<Request>();
  const auto work = [&] {
    switch (kind) {
      case Request::kEnumerate:
        return enumerate(reply);
      case Request::kOpen:
        return open(request, reply);
      case Request::kSupports:
        return supports(request);
      case Request::kCompile:
        return compile(request, reply);
      case Request::kInstantiate:
        return instantiate(request);
      case Request::kRun:
        return run(request, reply, lane);
      case Request::kRead:
        return read(request, reply);
      case Request::kRelease:
        return keep(request.get<Id>(), nullptr);
      case Request::kClose:
        return close();
    }
  };
  if (kind == Request::kRun && device_waits_) {
    work();
  } else {
    threads_.execute(work);
  }
}

void BackendHost::enumerate(Writer& reply) const {
  reply.put(backend_->devices().size());
  for (const core::DeviceInfo& info : backend_->devices()) {
    reply.put(info.flags, info.name, info.description, info.unavailable, info.gflops,
              info.queue_depth);
  }
}

void BackendHost::open(Reader& request, Writer& reply) {
  const auto flags = request.get<uint32_t>();
  const std::string name = request.string();
  std::deque<std::string> strings;
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (size_t left = request.count(); left > 0; --left) {
    keys.push_back(strings.emplace_back(request.string()).c_str());
    values.push_back(strings.emplace_back(request.string()).c_str());
  }
  const std::vector<core::DeviceInfo>& devices = backend_->devices();
  const auto info = std::ranges::find(devices, name, &core::DeviceInfo::name);
  if (info == devices.end() || !info->unavailable.empty()) {
    fail(HXR_ERROR_DEVICE, "the device is no longer available");
  }
  device_waits_ = (info->flags & HXR_DEVICE_WAITS) != 0;
  device_ = backend_->open_device({sizeof(hxr_device_config), flags, name.c_str(), keys.size(),
                                   keys.data(), values.data(), &link_});
  keeps_tensors_ = info->keeps_tensors();
  reply.put(
      core::or_empty(backend_->target != nullptr ? backend_->target(device_.get()) : nullptr));
}

void BackendHost::close() {
  const std::lock_guard lock(mutex_);
  pins_.clear();
  device_.reset();
}

void BackendHost::supports(Reader& request) const {
  const ReadGraph graph(request, request.get<Id>(), registry_, link_);
  check(backend_->supports(device_.get(), graph.values().at(request.count()).producer()->abi()));
}

void BackendHost::compile(Reader& request, Writer& reply) {
  const auto id = request.get<Id>();
  auto program = std::make_shared<Program>();
  ReadGraph& graph = program->graph.emplace(request, id, registry_, link_);
  hxr_program* handle = nullptr;
  if (request.flag()) {
    std::vector<const void*>& starts = program->starts;
    std::vector<size_t>& sizes = program->sizes;
    for (size_t left = request.count(); left > 0; --left) {
      const std::string_view section = request.bytes();
      const Shape length{std::ssize(section)};
      const TensorView given(HXR_U8, length, section.data());
      starts.push_back(program->sections.emplace_back(core::Tensor::borrow(&given).cloned()).data);
      sizes.push_back(section.size());
    }
    program->blob = {sizeof(hxr_blob), sizes.size(), starts.data(), sizes.data()};
    check(backend_->load(device_.get(), graph.seal(), &program->blob, &handle));
  } else {
    check(backend_->compile(device_.get(), graph.seal(), &handle));
  }
  program->handle.reset(handle, backend_->release_program);
  graph.release_constants();

  Units units;
  if (backend_->list_units != nullptr) {
    const hxr_unit_sink add = [](void* all, const hxr_unit* unit) {
      static_cast<Units*>(all)->add(unit);
    };
    check(backend_->list_units(handle, add, &units));
  }
  units.write(reply);
  keep(id, program);
}

void BackendHost::instantiate(Reader& request) {
  const auto id = request.get<Id>();
  auto instance = std::make_shared<Instance>();
  instance->program = find<Program>(request.get<Id>());
  const core::Graph& graph = *instance->program->graph;
  core::Tensors values(graph.values().size());
  std::vector<const hxr_tensor*> pointers;
  for (core::Tensor& value : values) {
    value = read_tensor(request);
    pointers.push_back(&value);
  }
  for (const core::Value* input : graph.inputs()) {
    instance->inputs.push_back(values[input->id()].type());
  }
  for (const core::Graph::Output& output : graph.outputs()) {
    instance->outputs.push_back(values[output.value->id()].type());
  }
  hxr_instance* handle = nullptr;
  check(backend_->instantiate(instance->program->handle.get(), pointers.data(), &handle,
                              &instance->scratch_bytes));
  instance->handle.reset(handle, backend_->release_instance);
  keep(id, instance);
}

void BackendHost::run(Reader& request, Writer& reply, Lane& lane) {
  const std::shared_ptr<const Instance> instance = find<Instance>(request.get<Id>());
  const core::ScratchPool::Lease scratch(lane.scratch, instance->scratch_bytes);
  LaneCall call(request, map(lane.memory, request.count()), instance->inputs, instance->outputs);
  call.scratch = scratch.memory();
  if (keeps_tensors_) {
    call.use_buffers([&](Id id) { return *find<core::Tensor>(id); });
  }
  check(backend_->run(instance->handle.get(), &call));
  call.write(reply, [&](Id id, const core::Tensor& kept) {
    keep(id, std::make_shared<core::Tensor>(kept));
  });
}

void BackendHost::read(Reader& request, Writer& reply) {
  reply.put(bytes_of(find<core::Tensor>(request.get<Id>())->on_host()));
}

std::byte* BackendHost::map(SharedMemory& memory, size_t bytes) {
  if (backend_->pin == nullptr || bytes <= memory.size()) {
    return memory.reserve(bytes);
  }
  const std::lock_guard lock(mutex_);
  pins_.erase(&memory);  // It may move.
  std::byte* start = memory.reserve(bytes);
  if (const hxr_status status = backend_->pin(device_.get(), start, memory.size());
      status != HXR_OK) {
    core::notice("cannot pin the memory of an isolated device: ",
                 core::take_failure(status).what());
  } else {
    pins_[&memory].reset(start, [this](void* own) { backend_->unpin(device_.get(), own); });
  }
  return start;
}

void BackendHost::keep(Id id, std::shared_ptr<const void> object) {
  const std::lock_guard lock(mutex_);
  objects_[id].swap(object);
  if (!objects_[id]) {
    objects_.erase(id);
  }
}

template <class Object>
std::shared_ptr<const Object> BackendHost::find(Id id) {
  const std::lock_guard lock(mutex_);
  return std::static_pointer_cast<const Object>(objects_.at(id));
}

}  // namespace hexrun::isolation
