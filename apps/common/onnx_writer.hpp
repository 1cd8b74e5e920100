// Writes a small graph as an ONNX model, which may name the operators of any domain.
#pragma once

#include <optional>

#include "hexrun/sdk/attribute.hpp"
#include "tensors/array.hpp"

namespace hexrun {

using Name = std::string;  ///< Of a tensor. An empty one leaves an input out.
using Names = std::vector<Name>;

struct Attribute {
  std::string name;
  std::variant<Shape, int64_t, double, std::string, std::vector<double>, sdk::Attribute::NeverHeld>
      value;
};

struct Sketch {
  struct Node {
    std::string op;  ///< "DOMAIN.op"; or else of ONNX if it starts with a capital, or of `base`.
    Names inputs;
    Names outputs;
    std::vector<Attribute> attributes;
  };

  struct Input {
    Name name;
    hxr_dtype dtype;
    std::optional<Shape> shape;
  };

  struct Tensor {
    Name name;
    Array array;
  };

  std::string to_onnx() const;

  std::vector<Input> inputs;
  std::vector<Node> nodes;
  Names outputs;
  std::vector<Tensor> constants;
  int64_t opset = 18;  ///< ONNX's.
};

/// A model whose only output is this TensorProto, such as the input_0.pb of ONNX's test data.
std::string model_of_saved_tensor(std::string tensor);

}  // namespace hexrun
