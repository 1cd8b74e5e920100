#include "inputs/tensor_proto.hpp"

#include <protozero/pbf_writer.hpp>

namespace hexrun::cli {
namespace {

/// A TensorProto has many encodings, and the ONNX plugin reads them all, but only within a model.
/// So this puts the file's bytes in the envelope of a model whose one output they are.
std::string in_model_envelope(std::string tensor) {
  // The fields' numbers are those of onnx.proto.
  enum Field : uint8_t {
    kIrVersion = 1,
    kGraph = 7,
    kInitializer = 5,
    kOutput = 12,
    kValueName = 1,
    kTensorName = 8
  };
  constexpr const char* kName = "saved";
  protozero::pbf_writer(tensor).add_string(kTensorName, kName);  // Of two names, the last counts.
  std::string bytes;
  {
    protozero::pbf_writer model(bytes);
    model.add_int64(kIrVersion, 4);
    protozero::pbf_writer graph(model, kGraph);
    graph.add_message(kInitializer, tensor);
    protozero::pbf_writer(graph, kOutput).add_string(kValueName, kName);
  }
  return bytes;
}

}  // namespace

Array parse_tensor_proto(const Runtime& runtime, std::string file) {
  const std::string bytes = in_model_envelope(std::move(file));
  const Model model(runtime, std::as_bytes(std::span(bytes)));
  return Array(Session(model, {.devices = ""}).run({})[0].tensor);
}

}  // namespace hexrun::cli
