// Compiling a partition, and running it.
#include <set>

#include "common/table.hpp"
#include "xpu/compiler/fusion.hpp"
#include "xpu/compiler/weights.hpp"
#include "xpu/device.hpp"

namespace hexrun::xpu {

Program::Program(const Device& owner, sdk::Graph partition)
    : device(owner), graph(std::move(partition)), units(fuse(*device.engine, graph, device.fuses)) {
  Engine& engine = *device.engine;
  const int16_t zero = 0;
  constants.zero_filter = upload_filter(engine, {1, 1, 1, 1}, &zero, 1, nullptr);

  std::set<TensorId> read;
  for (const Unit& unit : units) {
    for (const Layer& layer : unit.layers) {
      read.insert({layer.input, layer.residual.value_or(layer.input)});
    }
  }
  for (const Node node : graph.nodes) {
    for (const Value input : node.inputs()) {
      if (input && input.is_constant() && read.erase(input.id()) > 0) {
        const sdk::Constant loaded = input.load();
        const size_t bytes = count_bytes(HXR_F32, loaded.shape());
        const auto& memory = constants.tensors[input.id()] = engine.allocate(bytes);
        if (bytes > 0) {
          engine.upload(memory.get(), loaded.data, bytes);
        }
      }
    }
  }
}

std::vector<sdk::NamedUnit> Program::named_units() const {
  std::vector<sdk::NamedUnit> backbones;
  for (const Unit& unit : units) {
    if (unit.layers.size() > 1) {
      backbones.push_back({unit.name, unit.nodes});
    }
  }
  return backbones;
}

void Instance::run(sdk::Call call) const {
  const auto reserved = program_.device.engine->reserve();
  program_.device.with_arena(plan_.arena_bytes, [&](std::byte* arena) { run_in(arena, call); });
}

// Inputs of other types only decide shapes.
void Instance::run_in(std::byte* arena, sdk::Call call) const {
  Engine& engine = *program_.device.engine;
  const auto bytes_of = [](const TensorView& tensor) {
    return tensor.dtype == HXR_F32 ? tensor.bytes() : 0;
  };
  call.run_unit("upload", {}, [&] {
    if (const base::Table<float> zeros(plan_.max_floats); !zeros.empty()) {
      engine.upload(arena, zeros.data(), zeros.size() * sizeof(float));
    }
    for (size_t i = 0; i < plan_.inputs.size(); ++i) {
      if (const TensorView input = call.input(i); bytes_of(input) > 0) {
        engine.upload(plan_.inputs[i].in(arena), input.data, bytes_of(input));
      }
    }
  });
  for (size_t i = 0; i < plan_.calls.size(); ++i) {
    call.run_unit(program_.units[i].name, program_.units[i].nodes, [&] {
      for (const Plan::DeviceCall& device_call : plan_.calls[i]) {
        device_call(engine, arena);
      }
      if (call.get()->record_unit != nullptr) {
        engine.wait();
      }
    });
  }
  call.run_unit("download", {}, [&] {
    engine.wait();
    for (size_t i = 0; i < plan_.outputs.size(); ++i) {
      if (const TensorView output = call.output(i); bytes_of(output) > 0) {
        engine.download(output.data, plan_.outputs[i].in(arena), bytes_of(output));
      }
    }
  });
}

}  // namespace hexrun::xpu
