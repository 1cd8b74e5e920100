#include "proxy/buffer.hpp"
#include "proxy/device.hpp"

namespace hexrun::isolation {
namespace {

/// Where a call's tensors lie in a lane's memory.
struct Layout {
  explicit Layout(const hxr_call& call) {
    for (const hxr_tensor* input : std::span(call.inputs, call.num_inputs)) {
      inputs.push_back(place(input));
    }
    for (const hxr_tensor* output : std::span(call.outputs, call.num_outputs)) {
      outputs.push_back(output != nullptr ? place(output) : kNotAllocated);
    }
  }

  size_t place(const hxr_tensor* tensor) {
    constexpr size_t kAlignment = alignof(RunHeader);
    const size_t bytes = TensorView(*tensor).bytes();
    return std::exchange(size, size + (bytes + kAlignment - 1) / kAlignment * kAlignment);
  }

  size_t size = sizeof(RunHeader);
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
};

/// Repeats the backend's requests for outputs, so that the host judges them as its own.
void take_made_outputs(Reader& reply, sdk::Call call) {
  for (size_t left = reply.count(); left > 0; --left) {
    const size_t index = reply.count();
    const TensorView output = call.allocate_output(index, reply.type().view());
    reply.bytes().copy(static_cast<char*>(output.data), output.bytes());
  }
}

}  // namespace

Instance::Instance(const Program& program, sdk::Shapes shapes)
    : program_(program),
      remote_(program.device_.new_id()),
      instantiation_(Request::kInstantiate, remote_.id, program.remote_.id) {
  for (const sdk::Value value : program.graph_.values) {
    instantiation_.put_whole(shapes[value]);
  }
  worker();
}

std::shared_ptr<Worker> Instance::worker() {
  std::shared_ptr<Worker> worker = remote_.home.lock();
  if (!worker || worker->is_lost()) {
    worker = program_.worker();
    try {
      worker->ask(instantiation_, kForPlan);
    } catch (const Error&) {
      worker->tell(Writer(Request::kRelease, remote_.id));  // An abandoned one is still made.
      throw;
    }
    remote_.home = worker;
  }
  return worker;
}

void Instance::run(sdk::Call call) {
  const hxr_call& plain = *call.get();
  const Layout layout(plain);
  const std::shared_ptr<Worker> present = worker();
  present->catch_up();
  Worker::Lease lane(*present);
  std::byte* memory = lane.memory().reserve(layout.size);
  auto& header = *new (memory) RunHeader{.iteration = call.iteration()};
  std::vector<Id> input_ids;
  for (size_t i = 0; i < plain.num_inputs; ++i) {
    const hxr_buffer* buffer = plain.inputs[i]->buffer;
    if (input_ids.emplace_back(RemoteBuffer::id_in(*present, buffer)) == 0 && buffer != nullptr) {
      sdk::check(buffer->read(buffer, memory + layout.inputs[i]));
    }
  }
  std::vector<Id> output_ids;
  for (size_t i = 0; i < plain.num_outputs; ++i) {
    output_ids.push_back(call.may_keep(i) && call.has_output(i) ? program_.device_.new_id() : 0);
  }
  const auto copy_inputs = [&] {
    for (size_t i = 0; i < plain.num_inputs; ++i) {
      if (const auto* elements = static_cast<const std::byte*>(plain.inputs[i]->data)) {
        std::copy_n(elements, call.input(i).bytes(), memory + layout.inputs[i]);
      }
    }
    header.has_inputs = true;
  };

  const Writer request(Request::kRun, remote_.id, lane.memory().size(),
                       plain.record_unit != nullptr, std::span(layout.inputs),
                       std::span(layout.outputs), std::span<const Id>(input_ids),
                       std::span<const Id>(output_ids));
  Reader reply = lane.ask(request, kForRun, copy_inputs, [&] {
    header.cancelled = plain.cancelled != nullptr ? plain.cancelled(&plain) : 0;
  });
  program_.device_.note_finished_run();

  take_made_outputs(reply, call);
  const std::vector<size_t> kept = reply.list<size_t>();
  for (size_t i = 0; i < plain.num_outputs; ++i) {
    if (output_ids[i] != 0 && std::ranges::count(kept, i) > 0) {
      sdk::keep(call, i,
                std::make_unique<RemoteBuffer>(program_.device_, present, output_ids[i],
                                               call.output(i).bytes()));
    } else if (layout.outputs[i] != kNotAllocated) {
      std::copy_n(memory + layout.outputs[i], call.output(i).bytes(),
                  static_cast<std::byte*>(call.output(i).data));
    }
  }
  for (const Unit& unit : program_.read_units(reply)) {
    const hxr_unit row{sizeof row,        unit.kernel.c_str(),
                       unit.nodes.size(), unit.nodes.data(),
                       unit.nanoseconds,  unit.cycles ? &*unit.cycles : nullptr};
    if (plain.record_unit != nullptr) {
      plain.record_unit(&plain, &row);
    }
  }
}

}  // namespace hexrun::isolation
