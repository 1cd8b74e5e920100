// A Paddle program in the legacy form, which all three formats are read into: blocks of operators
// that read and write named variables through named slots.
#pragma once

#include <map>

#include "hexrun/sdk/builder.hpp"

namespace hexrun::paddle {

using Names = std::vector<std::string>;
using Slots = std::map<std::string, Names, std::less<>>;

/// Integers (booleans and block indices too), floats or strings. A scalar is a list of one.
using Attribute = sdk::Attribute::Content;

struct Operator {
  /// The first argument of a slot. Throws if there is none.
  const std::string& argument(const Slots& slots, std::string_view slot) const;
  std::optional<int64_t> integer(std::string_view name) const;

  std::string type;
  Slots inputs;
  Slots outputs;
  std::map<std::string, Attribute, std::less<>> attributes;
};

enum class VariableKind : uint8_t { kTensor, kArray, kPort, kOther };

struct Variable {
  VariableKind kind = VariableKind::kOther;
  int64_t type_code = -1;
  Shape shape;  ///< An open extent is HXR_UNKNOWN.
  bool persistable = false;
};

struct Block {
  std::map<std::string, Variable, std::less<>> variables;
  std::vector<Operator> operators;
};

/// Its elements are in a mapped file, perhaps unaligned.
struct Weight {
  TensorView view() const { return {dtype, shape, data}; }

  hxr_dtype dtype;
  Shape shape;
  const void* data;
};

struct Program {
  std::vector<Block> blocks;  ///< The first is the entry point.
  std::map<std::string, Weight, std::less<>> weights;
};

Variable make_variable(int64_t kind_code, int64_t type_code, Shape shape, bool persistable);

Program parse_program_desc(std::string_view contents);
Program parse_pir(std::string_view json);

/// Reads the weights too.
Program parse_naive_buffer(std::string_view bytes);

bool looks_like_program_desc(std::string_view contents);
bool looks_like_pir(std::string_view bytes);
bool looks_like_naive_buffer(std::string_view bytes);

/// A TensorDesc message, as a variable.
Variable parse_tensor_desc(std::string_view contents);

/// Makes graph nodes of the operators, which keep their names in the op set "paddle".
void import_program(const Program& program, sdk::Builder builder);

}  // namespace hexrun::paddle
