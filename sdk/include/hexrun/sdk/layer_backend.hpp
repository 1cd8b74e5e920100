// Makes a backend out of a library whose kernels work in the host's memory. The SDK decodes and
// fuses the nodes, chooses layouts, plans memory, binds tensors and times each kernel:
//
//   struct Library {
//     static DeviceInfo device();
//     static LayerRules rules();
//     static void supports(const Layer&);  // Throws HXR_ERROR_UNSUPPORTED for what the rules miss.
//
//     class Kernel {                       // One step, at one set of shapes.
//       Kernel(const Step&, const void* weights, const void* bias);  // Both outlive it.
//       void run(const void* x, const void* other, void* y);
//     };
//   };
//
//   constexpr hxr_backend kBackend = BackendAdapter<LayerDevice<Library>>::table({"mine"});
#pragma once

#include <deque>

#include "hexrun/sdk/layer_plan.hpp"

namespace hexrun::sdk {

template <class Library>
class LayerDevice {
 public:
  explicit LayerDevice(const DeviceConfig& config) : fuses_(config.fuse) {
    config.refuse_options_but({});
  }

  static std::vector<DeviceInfo> enumerate() { return {Library::device()}; }
  static bool knows(std::string_view domain, const hxr_op& op) { return rules().knows(domain, op); }

  static void supports(Node node) {
    if (const Layer layer(node, rules()); !layer.only_moves()) {
      Library::supports(layer);
    }
  }

  struct Program {
    Program(const LayerDevice& device, Graph partition)
        : graph(std::move(partition)),
          layers(fuse_layers(graph, rules(), device.fuses_)),
          constants(graph.num_values) {
      for (const Node node : graph.nodes) {
        for (const Value input : node.inputs()) {
          if (input && input.is_constant()) {
            constants[input.id()] = input.load();
          }
        }
      }
    }

    const void* elements(Value value) const { return value ? constants[value.id()].data : nullptr; }

    Graph graph;
    std::vector<Layer> layers;
    std::vector<Constant> constants;  ///< By id.
  };

  class Instance {
   public:
    Instance(const Program& program, Shapes shapes)
        : program_(program), plan_(program.graph, program.layers, shapes) {
      for (const Step& step : plan_.steps()) {
        if (!step.is_copy()) {
          kernels_.emplace_back(step, program.elements(step.layer->weights),
                                program.elements(step.layer->bias));
        }
      }
    }

    size_t scratch_bytes() const { return plan_.scratch_bytes(); }

    void run(Call call) {
      auto kernel = kernels_.begin();
      for (const Step& step : plan_.steps()) {
        void* const x = bind(step.x, call);
        void* const y = bind(step.y, call);
        if (step.is_copy()) {
          call.run_unit("copy", {}, [&] { copy_on_host(step, x, y); });
        } else {
          call.run_unit(step.layer->nodes[0]->op, step.layer->nodes, [&] {
            (kernel++)->run(x, step.other ? bind(*step.other, call) : nullptr, y);
          });
        }
      }
    }

   private:
    void* start_of(const Address& address, Call call) const {
      switch (address.space) {
        case Address::kInput:
          return call.input(address.index).data;
        case Address::kOutput:
          return call.output(address.index).data;
        case Address::kConstant:
          return program_.constants[address.index].data;
        default:
          return call.scratch();
      }
    }

    void* bind(const View& view, Call call) const {
      const Address address = plan_.address_of(view);
      return static_cast<std::byte*>(start_of(address, call)) + address.offset;
    }

    const Program& program_;
    LayerPlan plan_;
    std::deque<typename Library::Kernel> kernels_;
  };

 private:
  static const LayerRules& rules() {
    static const LayerRules own = Library::rules();
    return own;
  }

  bool fuses_;
};

}  // namespace hexrun::sdk
