// A compiled model, with its devices and its threads. It checks what callers feed it.
#pragma once

#include "model/model.hpp"
#include "run/variants.hpp"

namespace hexrun::core {

struct SessionOptions {
  DeviceRequest devices;
  bool optimize = true;
  bool allow_fallback = true;
  size_t threads = 0;
  size_t cached_shapes = 0;
  std::vector<std::string> fetches;
  std::optional<Ranges> int8;
  Pins pins;
  size_t memory_limit = 0;
  uint64_t timeout_ms = 0;
  Stop stop;  ///< Of its making.
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
  Shape lod;  ///< Packed.
};

class Session {
 public:
  Session(const Model& model, const SessionOptions& options);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// The outputs own their elements.
  std::vector<NamedTensor> run(std::span<const hxr_tensor* const> inputs,
                               const hxr_run_options& options, Trace* trace) const;

  /// `inputs` may be empty.
  void explain(std::span<const hxr_tensor* const> inputs, Trace& trace) const;

  size_t threads() const { return threads_.count(); }

 private:
  /// Places among the graph's inputs or outputs.
  struct Port {
    std::string name;
    Tensor type;
    size_t place;
    std::optional<size_t> lod_place;
  };

  void find_ports(const Model& model, Graph& graph);

  struct Feed {
    Tensors inputs;                ///< The graph's, and then the optional ones.
    std::vector<size_t> optional;  ///< The places of those among the offers.
  };

  Feed check_inputs(std::span<const hxr_tensor* const> given) const;
  Tensors compute(const Feed& feed, const RunContext& context) const;
  static NamedTensor collect(const Port& port, const Tensors& results);

  /// What a failure's message should add.
  std::string hint_for(const Error& error, const Tensors& inputs) const;

  size_t memory_limit_;
  uint64_t timeout_ms_;
  mutable ScratchPool scratch_;
  Threads threads_;

  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  size_t num_graph_inputs_ = 0;
  std::optional<Variants> variants_;
};

}  // namespace hexrun::core
