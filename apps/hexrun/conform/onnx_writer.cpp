#include "conform/onnx_writer.hpp"

#include <protozero/pbf_writer.hpp>

namespace hexrun::cli::conform {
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
constexpr std::array<int, 4> kAttributeKinds{7, 2, 1, 3};

void write_attribute(pbf_writer message, const Attribute& attribute) {
  message.add_string(kName, attribute.name);
  message.add_int32(kKind, kAttributeKinds[attribute.value.index()]);
  if (const auto* list = std::get_if<Shape>(&attribute.value)) {
    message.add_packed_int64(kInts, list->begin(), list->end());
  } else if (const auto* integer = std::get_if<int64_t>(&attribute.value)) {
    message.add_int64(kInt, *integer);
  } else if (const auto* real = std::get_if<double>(&attribute.value)) {
    message.add_float(kFloat, static_cast<float>(*real));
  } else {
    message.add_string(kString, std::get<std::string>(attribute.value));
  }
}

void write_node(pbf_writer message, const Draft::Node& node) {
  std::ranges::for_each(node.inputs, [&](const Name& name) { message.add_string(kReads, name); });
  std::ranges::for_each(node.outputs, [&](const Name& name) { message.add_string(kMakes, name); });
  message.add_string(kOpType, node.op);
  message.add_string(kDomain, std::isupper(node.op[0]) != 0 ? "" : "base");
  for (const Attribute& attribute : node.attributes) {
    write_attribute({message, kAttribute}, attribute);
  }
}

void write_constant(pbf_writer message, const Draft::Tensor& constant) {
  const Array& array = constant.array;
  message.add_packed_int64(kDims, array.shape.begin(), array.shape.end());
  message.add_int32(kDataType, kElementTypes[array.dtype]);
  message.add_string(kTensorName, constant.name);
  message.add_bytes(kRawData, reinterpret_cast<const char*>(array.bytes.data()),
                    array.bytes.size());
}

void write_input(pbf_writer message, std::span<const Draft> variants, size_t index) {
  const auto& [name, array] = variants[0].inputs[index];
  std::string extents;
  for (size_t axis = 0; axis < array.shape.size(); ++axis) {
    const int64_t extent = array.shape[axis];
    const bool agree = std::ranges::all_of(variants, [&](const Draft& one) {
      return one.inputs.at(index).array.shape.at(axis) == extent;
    });
    pbf_writer list(extents);
    pbf_writer(list, kDim).add_int64(kDimValue, agree ? extent : -1);
  }
  message.add_string(kName, name);
  pbf_writer type(message, kType);
  pbf_writer tensor(type, kTensorType);
  tensor.add_int32(kElementType, kElementTypes[array.dtype]);
  tensor.add_message(kShape, extents);
}

}  // namespace

std::string to_onnx(std::span<const Draft> variants) {
  const Draft& first = variants[0];
  std::string model;
  {
    pbf_writer top(model);
    top.add_int64(kIrVersion, 8);
    pbf_writer(top, kOpsetImport).add_int64(kOpsetVersion, 18);
    pbf_writer graph(top, kGraph);
    for (const Draft::Node& node : first.nodes) {
      write_node({graph, kNode}, node);
    }
    for (const Draft::Tensor& constant : first.constants) {
      write_constant({graph, kInitializer}, constant);
    }
    for (size_t index = 0; index < first.inputs.size(); ++index) {
      write_input({graph, kInput}, variants, index);
    }
    for (const Name& output : first.outputs) {
      pbf_writer(graph, kOutput).add_string(kName, output);
    }
  }
  return model;
}

}  // namespace hexrun::cli::conform
