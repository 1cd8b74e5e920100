// ONNX's integers of 4 and 2 bits. Hexrun has no such types, so their tensors become i8 or u8. This
// file remembers which values those are, and lets only the operators read them whose results the
// wider type does not change.
#pragma once

#include <unordered_map>

#include "hexrun/abi/format.h"
#include "hexrun/sdk/builder.hpp"
#include "messages.hpp"

namespace hexrun::onnx {

struct NarrowType {
  /// Returns nothing for any other of ONNX's element types.
  static std::optional<NarrowType> of(int64_t code);

  std::string name() const { return text(is_signed ? "int" : "uint", bits); }

  int64_t bits;
  bool is_signed;
};

/// One serves a whole model, with its bodies and functions.
class NarrowIntegers {
 public:
  /// Adds the tensor's packed bytes as a constant, and a node that unpacks them.
  sdk::Value add_constant(const TensorProto& tensor, const std::string& name,
                          const hxr_source& source, sdk::Builder builder);

  /// Adds a node of any types, and returns its outputs.
  sdk::Values add_node(sdk::NodeSpec spec, sdk::Builder builder);

  /// Throws if one of the values is narrow. `use` completes "a tensor of int4 is not implemented".
  void refuse(const sdk::Values& values, std::string_view use) const;

 private:
  struct Entry {
    NarrowType type;
    sdk::Value bytes;  ///< Only a constant has these two.
    Shape shape;
  };

  const Entry* find(const sdk::Values& values, size_t index) const;
  sdk::Values add_quantize(sdk::NodeSpec spec, sdk::Builder builder);
  sdk::Values add_block_gather(sdk::NodeSpec spec, sdk::Builder builder) const;

  std::unordered_map<const hxr_value*, Entry> entries_;
};

}  // namespace hexrun::onnx
