// Paddle 3's JSON. Its numbered values become variables, and its operators take their legacy form.
#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include "hexrun/limits.hpp"
#include "pir_spellings.hpp"
#include "program.hpp"

namespace hexrun::paddle {
namespace {

using Json = nlohmann::json;

/// Copying a JSON value recurses. Each block is six levels within the one around it.
void check_depth(const Json& value, size_t depth = 0) {
  constexpr size_t kDeepest = 8 * kMaxNesting;
  require(depth <= kDeepest, "the JSON is nested more than ", kDeepest,
          " deep, which is the limit");
  for (const Json& item : value) {
    if (item.is_structured()) {
      check_depth(item, depth + 1);
    }
  }
}

Names words_of(std::string_view list) {
  std::istringstream stream{std::string(list)};
  return {std::istream_iterator<std::string>(stream), {}};
}

/// The legacy code of a type's name, as an attribute or a tensor's type spells it; -1 if it has
/// none.
int64_t type_code(std::string_view name) {
  static const std::map<std::string_view, int64_t> codes{
      {"bool", 0},     {"int16", 1},     {"int32", 2},    {"int64", 3},   {"float16", 4},
      {"float32", 5},  {"float64", 6},   {"uint8", 20},   {"int8", 21},   {"bfloat16", 22},
      {"uint32", 37},  {"uint64", 38},   {"0.t_bool", 0}, {"0.t_i16", 1}, {"0.t_i32", 2},
      {"0.t_i64", 3},  {"0.t_index", 3}, {"0.t_f16", 4},  {"0.t_f32", 5}, {"0.t_f64", 6},
      {"0.t_ui8", 20}, {"0.t_i8", 21},   {"0.t_bf16", 22}};
  return codes.contains(name) ? codes.at(name) : -1;
}

Variable variable_of(const Json& type, bool persistable = false) {
  const bool is_array = type.at("#") == "1.t_dense_tensor_array";
  if (!is_array && type.at("#") != "0.t_dtensor") {
    return {.persistable = persistable};
  }
  const Json& parts = type.at("D");
  return make_variable(is_array ? 13 : 7, type_code(parts.at(0).at("#").get<std::string>()),
                       parts.at(1).get<Shape>(), persistable);
}

/// An attribute's scalars, without the objects around them.
Json::array_t scalars_of(const Json& attribute) {
  const std::string kind = attribute.at("#");
  if (attribute.contains("VD")) {
    return {std::strtod(attribute["VD"].get<std::string>().c_str(), nullptr)};
  }
  const Json data = attribute.value("D", Json::array());
  if (kind == "1.a_dtype") {
    return {type_code(data.get<std::string>())};
  }
  if (kind == "1.a_scalar") {
    return {data.at(1)};
  }
  Json::array_t scalars;
  for (const Json& item : data) {  // A scalar iterates as a list of itself.
    const bool wrapped = kind == "0.a_array" && !item.value("D", Json()).is_structured();
    const Json::array_t own = wrapped ? scalars_of(item) : Json::array_t{item};
    require(!own.empty(), "an item of an attribute's list has no value");
    scalars.push_back(own[0]);
  }
  return scalars;
}

/// None for a kind that no operator needs, such as a place.
std::optional<Attribute> attribute_of(const Json& attribute) {
  const Json::array_t scalars = scalars_of(attribute);
  if (std::ranges::all_of(
          scalars, [](const Json& one) { return one.is_number_integer() || one.is_boolean(); })) {
    Shape ints;
    for (const Json& scalar : scalars) {
      ints.push_back(scalar.is_boolean() ? int64_t{scalar.get<bool>()} : scalar.get<int64_t>());
    }
    return ints;
  }
  if (std::ranges::all_of(scalars, &Json::is_number)) {
    return Json(scalars).get<std::vector<double>>();
  }
  return std::ranges::all_of(scalars, &Json::is_string)
             ? std::optional<Attribute>(Json(scalars).get<Names>())
             : std::nullopt;
}

Operator move_of(Names from, Names to) {
  return {"@move", {{"X", std::move(from)}}, {{"Out", std::move(to)}}};
}

class Translator {
 public:
  Program translate(const Json& document) {
    require(document.at("base_code").at("magic") == "pir",
            "the file is JSON, but not a Paddle program: its base_code.magic is not 'pir'");
    program_.blocks.emplace_back();
    add_operators(document.at("program").at("regions").at(0).at("blocks").at(0), {0, {}});
    return std::move(program_);
  }

 private:
  struct Place {
    size_t block;
    Names yielded;  ///< The variables that the block's results go to.
  };

  /// Declares a value's variables: one, or one for each tensor of a list. They are all the entry
  /// block's, since every id is unique.
  const Names& define(int64_t id, const Json& type) {
    const bool is_list = type.at("#") == "0.t_vec";
    Names& names = names_[id];
    for (const Json& one : is_list ? type.at("D") : Json::array({type})) {
      names.push_back(is_list ? text("%", id, ".", names.size()) : text("%", id));
      program_.blocks[0].variables[names.back()] = variable_of(one);
    }
    return names;
  }

  Names define_all(const Json& values, const char* key) {
    Names all;
    for (const Json& value : values) {
      std::ranges::copy(define(value.at(key), value.at("TT")), std::back_inserter(all));
    }
    return all;
  }

  Names operand(const Json& value) {
    const int64_t id = value.at("%");
    require(id == 0 || names_.contains(id), "the value ", id, " is used before it is defined");
    // Each use of a list copies it, and lists of lists would double with each operator.
    num_operands_ += id == 0 ? 0 : names_.at(id).size();
    require(num_operands_ <= kMaxTensors, "the program's operators have more than ", kMaxTensors,
            " operands, which is the limit");
    return id == 0 ? Names() : names_.at(id);
  }

  Names operands(const Json& op) {
    Names all;
    for (const Json& value : op.at("I")) {
      std::ranges::copy(operand(value), std::back_inserter(all));
    }
    return all;
  }

  void emit(const Place& place, Operator op) {
    program_.blocks[place.block].operators.push_back(std::move(op));
  }

  void name_variable(const Json& value, const std::string& name, bool persistable) {
    names_[value.at("%")] = {name};
    program_.blocks[0].variables[name] = variable_of(value.at("TT"), persistable);
  }

  int64_t add_body(const Json& op, size_t region, Names yielded) {
    const size_t index = program_.blocks.size();
    program_.blocks.emplace_back();
    add_operators(op.at("regions").at(region).at("blocks").at(0), {index, std::move(yielded)});
    return static_cast<int64_t>(index);
  }

  void add_if(const Json& op, const Place& place) {
    Operator branch{
        "conditional_block", {{"Cond", operands(op)}}, {}, {{"is_scalar_condition", Shape{1}}}};
    const Names results = define_all(op.at("O"), "%");
    branch.attributes["sub_block"] = Shape{add_body(op, 0, results)};
    if (!op.at("regions").at(1).value("blocks", Json::array()).empty()) {
      branch.attributes["else_block"] = Shape{add_body(op, 1, results)};
    }
    emit(place, std::move(branch));
  }

  void add_while(const Json& op, const Place& place) {
    const Names arguments = define_all(op.at("regions").at(0).at("blocks").at(0).at("args"), "#");
    Names state = arguments;
    state.insert(state.begin(), text("%condition", program_.blocks.size()));
    emit(place, move_of(operands(op), state));
    emit(
        place,
        {"while", {{"Condition", {state[0]}}}, {}, {{"sub_block", Shape{add_body(op, 0, state)}}}});
    emit(place, move_of(arguments, define_all(op.at("O"), "%")));
  }

  /// Lists of tensors are only names for their items, and need no operator.
  void add_list_operator(const Json& op, const Operator& parsed) {
    const Names items = operands(op);
    require(parsed.type != "0.combine" || op.at("O").size() == 1,
            "builtin.combine must have one result, but has ", op.at("O").size());
    for (size_t i = 0; i < op.at("O").size(); ++i) {
      const size_t index = parsed.integer("index").value_or(i);
      require(parsed.type == "0.combine" || index < items.size(), "a list of ", items.size(),
              " tensors has no item ", index);
      names_[op["O"].at(i).at("%")] = parsed.type == "0.combine" ? items : Names{items[index]};
    }
  }

  void add_port(const Json& op, Operator parsed, const Place& place) {
    const auto* name = std::get_if<Names>(&parsed.attributes["name"]);
    require(name != nullptr && name->size() == 1, "an input or an output has no name");
    if (parsed.type == "1.fetch") {
      emit(place, {"fetch", {{"X", operands(op)}}, {}, parsed.attributes});
    } else {
      name_variable(op.at("O").at(0), name->front(), false);
      emit(place, {"feed", {}, {{"Out", *name}}, {{"col", Shape{num_inputs_++}}}});
    }
  }

  static void respell(Operator& op, const Spelling& spelling) {
    op.type = spelling.legacy.empty() ? spelling.name : spelling.legacy;
    for (const std::string& rename : words_of(spelling.renames)) {
      const size_t mark = rename.find_first_of(":=");
      if (rename[mark] == '=') {
        op.attributes[rename.substr(0, mark)] = Shape{1};
      } else if (auto found = op.attributes.extract(rename.substr(0, mark))) {
        op.attributes[rename.substr(mark + 1)] = std::move(found.mapped());
      }
    }
  }

  void add_ordinary(const Json& op, Operator parsed, const Place& place) {
    const std::string name = parsed.type.substr(parsed.type.find('.') + 1);
    const Spelling* spelling = parsed.type.starts_with("1.") ? find_spelling(name) : nullptr;
    if (spelling == nullptr) {
      emit(place, {"pd_op." + name, {{"X", operands(op)}}, {{"Out", define_all(op.at("O"), "%")}}});
      return;
    }
    respell(parsed, *spelling);
    const Names inputs = words_of(spelling->inputs);
    const Names outputs = words_of(spelling->outputs);
    const Json given = op.value("I", Json::array());
    for (size_t i = 0; i < given.size(); ++i) {
      supported_if(i < inputs.size() || operand(given.at(i)).empty(), "operand ", i, " of '", name,
                   "' is not implemented");
      parsed.inputs[i < inputs.size() ? inputs[i] : ""] = operand(given.at(i));
    }
    for (size_t i = 0; i < op.at("O").size(); ++i) {
      parsed.outputs[i < outputs.size() ? outputs[i] : "Unread"] =
          define(op["O"].at(i).at("%"), op["O"].at(i).at("TT"));
    }
    const Names result = parsed.outputs[outputs[0]];
    emit(place, std::move(parsed));
    // An in-place operator also writes an operand. A batch norm writes only its statistics.
    if ((name.ends_with('_') && name != "batch_norm_") || name == "array_pop") {
      const Names written = operand(op.at("I").at(name == "assign_out_" ? 1 : 0));
      emit(place, move_of(result, written));
      names_[op.at("O").at(0).at("%")] = written;  // They are one tensor from here on.
    }
  }

  void add_operator(const Json& op, const Place& place) {
    Operator parsed{op.at("#")};
    const std::string& type = parsed.type;
    if (type == "p") {
      name_variable(op.at("O"), op.at("A").at(3), !op.contains("OA") || op["OA"].at(0) != 0);
      return;
    }
    for (const Json& attribute : op.value("A", Json::array())) {
      if (const auto value = attribute_of(attribute.at("AT"))) {
        parsed.attributes[attribute.at("N")] = *value;
      }
    }
    if (type == "1.data" || type == "1.feed" || type == "1.fetch") {
      add_port(op, parsed, place);
    } else if (type == "0.combine" || type == "0.split" || type == "0.slice") {
      add_list_operator(op, parsed);
    } else if (type == "1.if") {
      add_if(op, place);
    } else if (type == "1.while") {
      add_while(op, place);
    } else if (type == "2.yield") {
      emit(place, move_of(operands(op), place.yielded));
    } else if (type == "1.create_array") {
      emit(place, {"create_array", {}, {{"Out", define_all(op.at("O"), "%")}}});
    } else {
      add_ordinary(op, parsed, place);
    }
  }

  void add_operators(const Json& block, const Place& place) {
    for (const Json& op : block.at("ops")) {
      add_operator(op, place);
    }
  }

  Program program_;
  std::map<int64_t, Names> names_;
  int64_t num_inputs_ = 0;
  size_t num_operands_ = 0;
};

}  // namespace

bool looks_like_pir(std::string_view bytes) {
  constexpr size_t kLooked = 256;
  const auto has_key = [](std::string_view part) {
    return part.find("\"base_code\"") != std::string_view::npos;
  };
  return bytes.substr(0, 8).find('{') != std::string_view::npos &&
         (has_key(bytes.substr(0, kLooked)) ||
          has_key(bytes.substr(bytes.size() - std::min(bytes.size(), kLooked))));
}

Program parse_pir(std::string_view json) {
  try {
    const Json document = Json::parse(json);
    check_depth(document);
    return Translator().translate(document);
  } catch (const Json::exception& error) {
    fail(HXR_ERROR_INVALID,
         "the file is truncated, damaged or not a Paddle program: ", error.what());
  }
}

}  // namespace hexrun::paddle
