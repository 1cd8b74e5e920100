#include "messages.hpp"

#include "hexrun/limits.hpp"
#include "hexrun/sdk/protobuf.hpp"

namespace hexrun::onnx {
namespace {

using namespace sdk::protobuf;

// The parsers are tables of fields, which read best a line each.
// clang-format off

std::pair<Name, Name> parse_entry(pbf_reader message) {
  std::pair<Name, Name> entry;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): entry.first = view(message); break;
      case bytes(2): entry.second = view(message); break;
      default: message.skip();
    }
  }
  return entry;
}

TensorProto parse_tensor(pbf_reader message) {
  TensorProto tensor;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1): tensor.dims.push_back(message.get_int64()); break;
      case bytes(1): append(tensor.dims, message.get_packed_int64()); break;
      case varint(2): tensor.data_type = message.get_int32(); break;
      case fixed32(4): tensor.floats.push_back(message.get_float()); break;
      case bytes(4): append(tensor.floats, message.get_packed_float()); break;
      case varint(5): case varint(7): case varint(11):
        tensor.integers.push_back(message.get_int64()); break;
      case bytes(5): case bytes(7): case bytes(11):
        append(tensor.integers, message.get_packed_int64()); break;
      case bytes(8): tensor.name = view(message); break;
      case bytes(9): tensor.raw_data = view(message); break;
      case fixed64(10): tensor.doubles.push_back(message.get_double()); break;
      case bytes(10): append(tensor.doubles, message.get_packed_double()); break;
      case bytes(13): tensor.external_data.insert(parse_entry(message.get_message())); break;
      case varint(14): tensor.is_external = message.get_enum() == 1; break;
      default: message.skip();
    }
  }
  return tensor;
}

SparseTensorProto parse_sparse_tensor(pbf_reader message) {
  SparseTensorProto tensor;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): tensor.values = parse_tensor(message.get_message()); break;
      case bytes(2): tensor.indices = parse_tensor(message.get_message()); break;
      case varint(3): tensor.dims.push_back(message.get_int64()); break;
      case bytes(3): append(tensor.dims, message.get_packed_int64()); break;
      default: message.skip();
    }
  }
  return tensor;
}

GraphProto parse_graph(pbf_reader message, int depth);

AttributeProto parse_attribute(pbf_reader message, int depth) {
  AttributeProto attribute{.bytes = message.length()};
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): attribute.name = view(message); break;
      case fixed32(2): case fixed32(7): attribute.floats.push_back(message.get_float()); break;
      case bytes(7): append(attribute.floats, message.get_packed_float()); break;
      case varint(3): case varint(8): attribute.ints.push_back(message.get_int64()); break;
      case bytes(8): append(attribute.ints, message.get_packed_int64()); break;
      case bytes(4): case bytes(9): attribute.strings.emplace_back(view(message)); break;
      case bytes(5): attribute.tensor = parse_tensor(message.get_message()); break;
      case bytes(6): attribute.graph.push_back(parse_graph(message.get_message(), depth + 1)); break;
      case bytes(21): attribute.reference = view(message); break;
      case bytes(22): attribute.sparse_tensor = parse_sparse_tensor(message.get_message()); break;
      case varint(20): attribute.type = message.get_enum(); break;
      default: message.skip();
    }
  }
  return attribute;
}

NodeProto parse_node(pbf_reader message, int depth) {
  NodeProto node;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): node.inputs.push_back(view(message)); break;
      case bytes(2): node.outputs.push_back(view(message)); break;
      case bytes(3): node.name = view(message); break;
      case bytes(4): node.op_type = view(message); break;
      case bytes(5): node.attributes.push_back(parse_attribute(message.get_message(), depth)); break;
      case bytes(7): node.domain = view(message); break;
      case bytes(8): node.overload = view(message); break;
      default: message.skip();
    }
  }
  return node;
}

/// A named or missing extent is unknown, and so is a negative one, which some exporters write.
Shape parse_shape(pbf_reader message) {
  Shape shape;
  while (message.next(1, Wire::length_delimited)) {
    pbf_reader dimension = message.get_message();
    const int64_t extent = dimension.next(1, Wire::varint) ? dimension.get_int64() : -1;
    shape.push_back(extent >= 0 ? extent : HXR_UNKNOWN);
  }
  return shape;
}

void parse_type(pbf_reader type, ValueInfoProto& value) {
  const bool is_given = type.length() > 0;
  pbf_reader message = type.next(1, Wire::length_delimited) ? type.get_message() : pbf_reader();
  value.is_tensor = !is_given || message.data().data() != nullptr;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1): value.elem_type = message.get_int32(); break;
      case bytes(2): value.shape = parse_shape(message.get_message()); break;
      default: message.skip();
    }
  }
}

ValueInfoProto parse_value_info(pbf_reader message) {
  ValueInfoProto value;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): value.name = view(message); break;
      case bytes(2): parse_type(message.get_message(), value); break;
      default: message.skip();
    }
  }
  return value;
}

GraphProto parse_graph(pbf_reader message, int depth) {
  check_nesting(depth);
  GraphProto graph;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): graph.nodes.push_back(parse_node(message.get_message(), depth)); break;
      case bytes(5): graph.initializers.push_back(parse_tensor(message.get_message())); break;
      case bytes(11): graph.inputs.push_back(parse_value_info(message.get_message())); break;
      case bytes(12): graph.outputs.push_back(parse_value_info(message.get_message())); break;
      case bytes(15):
        graph.sparse_initializers.push_back(parse_sparse_tensor(message.get_message())); break;
      default: message.skip();
    }
    check_node_count(graph.nodes.size());
  }
  return graph;
}

std::pair<Name, int64_t> parse_opset(pbf_reader message) {
  std::pair<Name, int64_t> opset;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): opset.first = view(message); break;
      case varint(2): opset.second = message.get_int64(); break;
      default: message.skip();
    }
  }
  return opset;
}

FunctionProto parse_function(pbf_reader message) {
  FunctionProto function{.bytes = message.length()};
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): function.key[1] = view(message); break;
      case bytes(4): function.body.inputs.push_back({view(message)}); break;
      case bytes(5): function.body.outputs.push_back({view(message)}); break;
      case bytes(7): function.body.nodes.push_back(parse_node(message.get_message(), 0)); break;
      case bytes(9): function.opset_versions.insert(parse_opset(message.get_message())); break;
      case bytes(10): function.key[0] = view(message); break;
      case bytes(11): function.defaults.push_back(parse_attribute(message.get_message(), 0)); break;
      case bytes(13): function.key[2] = view(message); break;
      default: message.skip();
    }
  }
  return function;
}

ModelProto parse_whole(pbf_reader message) {
  ModelProto model{.bytes = message.length()};
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1): model.ir_version = message.get_int64(); break;
      case bytes(7): model.graph = parse_graph(message.get_message(), 0); break;
      case bytes(25): {
        FunctionProto function = parse_function(message.get_message());
        model.functions[function.key] = std::move(function);
        break;
      }
      case bytes(8): model.opset_versions.insert(parse_opset(message.get_message())); break;
      default: message.skip();
    }
  }
  return model;
}

// clang-format on

}  // namespace

bool looks_like_model(std::string_view bytes) {
  const auto has = [&](uint32_t field, Wire wire) {
    return pbf_reader(bytes.data(), bytes.size()).next(field, wire);
  };
  try {
    // A saved tensor can have the first two as well, but its field 2 is a number.
    return has(1, Wire::varint) && has(7, Wire::length_delimited) && !has(2, Wire::varint);
  } catch (const protozero::exception&) {
    return false;
  }
}

ModelProto parse_model(std::string_view bytes) {
  try {
    return parse_whole({bytes.data(), bytes.size()});
  } catch (const protozero::end_of_buffer_exception&) {
    fail(HXR_ERROR_INVALID,
         "the file is truncated or not an ONNX model: it ends within a protobuf field, after ",
         bytes.size(), " bytes");
  } catch (const protozero::exception& error) {
    fail(HXR_ERROR_INVALID, "the file is damaged or not an ONNX model: ", error.what());
  }
}

}  // namespace hexrun::onnx
