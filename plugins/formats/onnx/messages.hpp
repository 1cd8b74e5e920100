// The parts of ONNX's protobuf messages that matter to inference. All text and raw data is borrowed
// from the file, so parsing copies no weights.
#pragma once

#include <map>
#include <optional>

#include "hexrun/tensor.hpp"

namespace hexrun::onnx {

using Name = std::string_view;

struct TensorProto {
  Name name;
  int32_t data_type = 0;
  Shape dims;
  std::optional<std::string_view> raw_data;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<int64_t> integers;  ///< From any of the three integer fields.
  bool is_external = false;
  std::map<Name, Name> external_data;
};

/// Zeros but for `values`, whose name is the tensor's.
struct SparseTensorProto {
  TensorProto values;
  TensorProto indices;  ///< For each value: its place in row-major order, or a row of coordinates.
  Shape dims;
};

struct GraphProto;

struct AttributeProto {
  Name name;
  int32_t type = 0;
  Name reference;             ///< In a function: the attribute of its caller that this stands for.
  std::vector<int64_t> ints;  ///< The lists also hold a single value.
  std::vector<float> floats;
  std::vector<std::string> strings;
  std::optional<TensorProto> tensor;
  std::optional<SparseTensorProto> sparse_tensor;
  std::vector<GraphProto> graph;  ///< None or one.
  size_t bytes = 0;               ///< In the file, as with the others.
};

struct NodeProto {
  Name name;
  Name op_type;
  Name domain;
  Name overload;
  std::vector<Name> inputs;
  std::vector<Name> outputs;
  std::vector<AttributeProto> attributes;
};

struct ValueInfoProto {
  Name name;
  bool is_tensor = true;
  int32_t elem_type = 0;
  std::optional<Shape> shape;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<SparseTensorProto> sparse_initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
};

using OpsetVersions = std::map<Name, int64_t>;

struct FunctionProto {
  using Key = std::array<Name, 3>;  ///< Its domain, its name and its overload.

  Key key;
  OpsetVersions opset_versions;
  std::vector<AttributeProto> defaults;
  GraphProto body;
  size_t bytes = 0;
};

struct ModelProto {
  int64_t ir_version = 0;
  OpsetVersions opset_versions;
  std::map<FunctionProto::Key, FunctionProto> functions;
  GraphProto graph;
  size_t bytes = 0;
};

/// Whether the top level of the bytes is that of a whole model.
bool looks_like_model(std::string_view bytes);

ModelProto parse_model(std::string_view bytes);

}  // namespace hexrun::onnx
