#include "tensors/tensor_proto.hpp"

#include <protozero/pbf_writer.hpp>

namespace hexrun::cli {

// The ONNX plugin already reads every form of tensor, so this gives it a model whose only output is
// this one.
Array parse_tensor_proto(const Runtime& runtime, std::string file) {
  enum Field : uint8_t {
    kModelIrVersion = 1,
    kModelGraph = 7,
    kGraphInitializer = 5,
    kGraphOutput = 12,
    kValueName = 1,
    kTensorName = 8,
  };
  constexpr const char* kName = "saved";
  protozero::pbf_writer(file).add_string(kTensorName, kName);  // Of two names, the last counts.
  std::string model;
  {
    protozero::pbf_writer top(model);
    top.add_int64(kModelIrVersion, 4);
    protozero::pbf_writer graph(top, kModelGraph);
    graph.add_message(kGraphInitializer, file);
    protozero::pbf_writer(graph, kGraphOutput).add_string(kValueName, kName);
  }
  const Result result =
      Session(Model(runtime, std::as_bytes(std::span(model))), {.devices = ""}).run({});
  return Array(result[0].tensor);
}

}  // namespace hexrun::cli
