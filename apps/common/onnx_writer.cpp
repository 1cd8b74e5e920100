#include "onnx_writer.hpp"

#include <protozero/pbf_writer.hpp>

namespace hexrun {
namespace {

using protozero::pbf_writer;

// The numbers are those of onnx.proto.
enum ModelField : uint8_t { kIrVersion = 1, kGraph = 7, kOpsetImport = 8, kOpsetVersion = 2 };
enum GraphField : uint8_t { kNode = 1, kInitializer = 5, kInput = 11, kOutput = 12 };
enum NodeField : uint8_t { kReads = 1, kMakes = 2, kOpType = 4, kAttribute = 5, kDomain = 7 };
enum AttributeField : uint8_t {
  kName = 1,
  kFloat = 2,
  kInt = 3,
  kString = 4,
  kFloats = 7,
  kInts = 8,
  kKind = 20
};
enum TensorField : uint8_t { kDims = 1, kDataType = 2, kTensorName = 8, kRawData = 9 };
enum TypeField : uint8_t {
  kType = 2,
  kTensorType = 1,
  kElementType = 1,
  kShape = 2,
  kDim = 1,
  kDimValue = 1
};

/// By `hxr_dtype`.
constexpr std::array<int, HXR_F64 + 1> kElementTypes{0, 9, 3, 5, 6, 7, 2, 4, 12, 13, 10, 16, 1, 11};

/// By the alternative that an Attribute holds.
constexpr std::array<int, 5> kAttributeKinds{7, 2, 1, 3, 6};

void write_attribute(pbf_writer message, const Attribute& attribute) {
  message.add_string(kName, attribute.name);
  message.add_int32(kKind, kAttributeKinds[attribute.value.index()]);
  if (const auto* list = std::get_if<Shape>(&attribute.value)) {
    message.add_packed_int64(kInts, list->begin(), list->end());
  } else if (const auto* integer = std::get_if<int64_t>(&attribute.value)) {
    message.add_int64(kInt, *integer);
  } else if (const auto* real = std::get_if<double>(&attribute.value)) {
    message.add_float(kFloat, static_cast<float>(*real));
  } else if (const auto* reals = std::get_if<std::vector<double>>(&attribute.value)) {
    std::ranges::for_each(*reals, [&](float one) { message.add_float(kFloats, one); });
  } else {
    message.add_string(kString, std::get<std::string>(attribute.value));
  }
}

void write_node(pbf_writer message, const Sketch::Node& node) {
  std::ranges::for_each(node.inputs, [&](const Name& name) { message.add_string(kReads, name); });
  std::ranges::for_each(node.outputs, [&](const Name& name) { message.add_string(kMakes, name); });
  const size_t dot = node.op.find('.');
  const char* usual_domain = std::isupper(node.op[0]) != 0 ? "" : "base";
  message.add_string(kOpType, node.op.substr(dot + 1));
  message.add_string(kDomain, dot != std::string::npos ? node.op.substr(0, dot) : usual_domain);
  for (const Attribute& attribute : node.attributes) {
    write_attribute({message, kAttribute}, attribute);
  }
}

void write_constant(pbf_writer message, const Sketch::Tensor& constant) {
  const Array& array = constant.array;
  message.add_packed_int64(kDims, array.shape.begin(), array.shape.end());
  message.add_int32(kDataType, kElementTypes[array.dtype]);
  message.add_string(kTensorName, constant.name);
  message.add_bytes(kRawData, reinterpret_cast<const char*>(array.bytes.data()),
                    array.bytes.size());
}

void write_input(pbf_writer message, const Sketch::Input& input) {
  message.add_string(kName, input.name);
  pbf_writer type(message, kType);
  pbf_writer tensor(type, kTensorType);
  tensor.add_int32(kElementType, kElementTypes[input.dtype]);
  if (input.shape) {
    std::string extents;
    for (const int64_t extent : *input.shape) {
      pbf_writer list(extents);
      pbf_writer(list, kDim).add_int64(kDimValue, is_known(extent) ? extent : -1);
    }
    tensor.add_message(kShape, extents);
  }
}

}  // namespace

std::string Sketch::to_onnx() const {
  std::string model;
  {
    pbf_writer top(model);
    top.add_int64(kIrVersion, 8);
    pbf_writer(top, kOpsetImport).add_int64(kOpsetVersion, opset);
    pbf_writer graph(top, kGraph);
    for (const Node& node : nodes) {
      write_node({graph, kNode}, node);
    }
    for (const Tensor& constant : constants) {
      write_constant({graph, kInitializer}, constant);
    }
    for (const Input& input : inputs) {
      write_input({graph, kInput}, input);
    }
    for (const Name& output : outputs) {
      pbf_writer(graph, kOutput).add_string(kName, output);
    }
  }
  return model;
}

std::string model_of_saved_tensor(std::string tensor) {
  constexpr const char* kSaved = "saved";
  pbf_writer(tensor).add_string(kTensorName, kSaved);  // Of two names, the last counts.
  std::string model;
  {
    pbf_writer top(model);
    top.add_int64(kIrVersion, 4);
    pbf_writer graph(top, kGraph);
    graph.add_message(kInitializer, tensor);
    pbf_writer(graph, kOutput).add_string(kName, kSaved);
  }
  return model;
}

}  // namespace hexrun
