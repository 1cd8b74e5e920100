// The legacy format: a ProgramDesc message, in a file named __model__ or *.pdmodel.
#include "hexrun/limits.hpp"
#include "hexrun/sdk/protobuf.hpp"
#include "program.hpp"

namespace hexrun::paddle {
namespace {

using namespace sdk::protobuf;

struct AttributeFields {
  std::string name;
  int32_t type = 0;
  Shape ints;
  std::vector<double> floats;
  Names strings;
  Names variables;
};

/// Tensors may give an attribute's value, and then they are inputs, in a slot of its name.
void add_attribute(Operator& op, AttributeFields fields) {
  constexpr std::array kFloatTypes{1, 4, 12, 15};
  constexpr std::array kStringTypes{2, 5};
  if (!fields.variables.empty()) {
    op.inputs[fields.name] = std::move(fields.variables);
  } else if (!fields.floats.empty() || std::ranges::count(kFloatTypes, fields.type) > 0) {
    fields.floats.insert(fields.floats.end(), fields.ints.begin(), fields.ints.end());
    op.attributes[fields.name] = std::move(fields.floats);
  } else if (std::ranges::count(kStringTypes, fields.type) == 0) {
    op.attributes[fields.name] = std::move(fields.ints);
  } else if (fields.name != "op_callstack") {
    op.attributes[fields.name] = std::move(fields.strings);
  }
}

// The parsers are tables of fields, which read best a line each.
// clang-format off

void parse_scalar(pbf_reader message, AttributeFields& fields) {
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(2): case varint(3): fields.ints.push_back(message.get_int64()); break;
      case fixed64(4): fields.floats.push_back(message.get_double()); break;
      default: message.skip();
    }
  }
}

AttributeFields parse_attribute(pbf_reader message) {
  AttributeFields fields;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): fields.name = view(message); break;
      case varint(2): fields.type = message.get_enum(); break;
      case varint(3): case varint(6): case varint(10): case varint(11): case varint(12):
      case varint(13): case varint(14): case varint(15):
        fields.ints.push_back(message.get_int64()); break;
      case bytes(6): case bytes(11): case bytes(14): case bytes(15):
        append(fields.ints, message.get_packed_int64()); break;
      case fixed32(4): case fixed32(7): fields.floats.push_back(message.get_float()); break;
      case bytes(7): append(fields.floats, message.get_packed_float()); break;
      case fixed64(16): case fixed64(19): fields.floats.push_back(message.get_double()); break;
      case bytes(16): append(fields.floats, message.get_packed_double()); break;
      case bytes(5): case bytes(8): fields.strings.emplace_back(view(message)); break;
      case bytes(17): case bytes(18): fields.variables.emplace_back(view(message)); break;
      case bytes(20): case bytes(21): parse_scalar(message.get_message(), fields); break;
      default: message.skip();
    }
  }
  return fields;
}

std::pair<std::string, Names> parse_slot(pbf_reader message) {
  std::pair<std::string, Names> slot;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): slot.first = view(message); break;
      case bytes(2): slot.second.emplace_back(view(message)); break;
      default: message.skip();
    }
  }
  return slot;
}

Operator parse_operator(pbf_reader message) {
  Operator op;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): op.inputs.insert(parse_slot(message.get_message())); break;
      case bytes(2): op.outputs.insert(parse_slot(message.get_message())); break;
      case bytes(3): op.type = view(message); break;
      case bytes(4): add_attribute(op, parse_attribute(message.get_message())); break;
      default: message.skip();
    }
  }
  return op;
}

Variable parse_tensor(pbf_reader message) {
  Variable tensor;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1): tensor.type_code = message.get_enum(); break;
      case varint(2): tensor.shape.push_back(message.get_int64()); break;
      case bytes(2): append(tensor.shape, message.get_packed_int64()); break;
      default: message.skip();
    }
  }
  return tensor;
}

Variable parse_type(pbf_reader message, bool persistable) {
  int64_t kind = -1;
  Variable tensor;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1): kind = message.get_enum(); break;
      case bytes(3): case bytes(4):
        if (pbf_reader ragged = message.get_message(); ragged.next(1, Wire::length_delimited)) {
          tensor = parse_tensor(ragged.get_message());
        }
        break;
      default: message.skip();
    }
  }
  return make_variable(kind, tensor.type_code, tensor.shape, persistable);
}

std::pair<std::string, Variable> parse_variable(pbf_reader message) {
  std::string name;
  pbf_reader type;
  bool persistable = false;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): name = view(message); break;
      case bytes(2): type = message.get_message(); break;
      case varint(3): persistable = message.get_int64() != 0; break;
      default: message.skip();
    }
  }
  return {name, parse_type(type, persistable)};
}

Block parse_block(pbf_reader message) {
  Block block;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(3): block.variables.insert(parse_variable(message.get_message())); break;
      case bytes(4): block.operators.push_back(parse_operator(message.get_message())); break;
      default: message.skip();
    }
    check_node_count(block.operators.size());
  }
  return block;
}

// clang-format on

template <class Parse>
auto parse_or_refuse(std::string_view contents, const Parse& parse) {
  try {
    return parse(pbf_reader(contents.data(), contents.size()));
  } catch (const protozero::exception& error) {
    fail(HXR_ERROR_INVALID, "the file is truncated, damaged or not Paddle's: ", error.what());
  }
}

}  // namespace

/// The first block starts with its index, 0, and then its parent's.
bool looks_like_program_desc(std::string_view contents) {
  return contents.starts_with('\x0a') &&
         contents.substr(0, 9).find(std::string_view("\x08\0\x10", 3)) != std::string_view::npos;
}

Program parse_program_desc(std::string_view contents) {
  return parse_or_refuse(contents, [](pbf_reader message) {
    Program program;
    while (message.next(1, Wire::length_delimited)) {
      program.blocks.push_back(parse_block(message.get_message()));
    }
    require(!program.blocks.empty(), "the file is not a Paddle program: it has no blocks");
    return program;
  });
}

Variable parse_tensor_desc(std::string_view contents) {
  return parse_or_refuse(contents, parse_tensor);
}

}  // namespace hexrun::paddle
