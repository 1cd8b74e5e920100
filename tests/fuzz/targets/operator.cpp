// One operator with odd attributes and operands. It starts as a valid conformance case, or as any
// operator that lists its attributes, and the rest of the input spoils it step by step.
#include <cstring>
#include <sstream>

#include "conform/generators/generators.hpp"
#include "mutation.hpp"
#include "targets.hpp"
#include "text/json.hpp"

namespace hexrun::fuzz {
namespace {

/// Those of the attributes that take text.
constexpr std::array kWords{
    "SAME_UPPER", "SAME_LOWER", "VALID",         "NOTSET",     "linear",
    "nearest",    "cubic",      "constant",      "reflect",    "edge",
    "wrap",       "half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize",
    "floor",      "ceil",       "bidirectional", "reverse",    "forward",
    "none",       "add",        "mul",           "max",        "min",
    "sum",        "mean",       "avg",           "LEFT",       "RIGHT",
    "CRD",        "DCR",        "border",        "reflection", "zeros",
    "TF",         "ij,jk->ik",  "...ii->...i",   "ij->",       "tanh",
    "not_larger", "not_smaller"};

/// Turns the input into choices. Once it has run out, each is the first.
class Choices {
 public:
  explicit Choices(std::string_view bytes) : bytes_(bytes) {}

  bool has_more() const { return !bytes_.empty(); }

  size_t below(size_t count) {
    size_t number = 0;
    for (size_t range = 1; range < count && has_more(); range *= 256) {
      number += range * static_cast<uint8_t>(bytes_[0]);
      bytes_.remove_prefix(1);
    }
    return number % count;
  }

  auto& among(auto& list) { return list[below(std::size(list))]; }

  int64_t integer() { return below(4) < 3 ? static_cast<int64_t>(below(5)) : among(kOddIntegers); }
  double real() { return below(2) == 0 ? static_cast<double>(integer()) : among(kOddReals); }

  Shape integers(size_t count) {
    Shape list(count);
    std::ranges::generate(list, [&] { return integer(); });
    return list;
  }

 private:
  std::string_view bytes_;
};

const Json& operators() {
  static const Json listed = [] {
    Json rows = Json::parse(runtime().report("ops"));
    std::erase_if(rows.get_ref<Json::array_t&>(),
                  [](const Json& row) { return row["attributes"].is_null(); });
    return rows;
  }();
  return listed;
}

std::string name_in_sketch(const Json& row) {
  const std::string name = row["name"];
  return row["domain"] == "base" ? name : text(row["domain"].get<std::string>(), ".", name);
}

class Spoiler {
 public:
  explicit Spoiler(std::string_view input) : choose_(input), draft_(choose_.below(1 << 16), 0) {
    static const cli::conform::Generators generators = cli::conform::all_generators();
    const cli::conform::Generator& generator = choose_.among(generators);
    if (choose_.below(2) == 0 && !generator.is_timed) {
      draft_.output(generator.write(draft_));
    } else {
      start_with(choose_.among(operators()));
    }
    while (choose_.has_more() && !draft_.nodes.empty()) {
      spoil(choose_.among(draft_.nodes));
    }
  }

  void run(unsigned way) const {
    Sketch sketch{{}, draft_.nodes, draft_.outputs, draft_.constants, opset_};
    std::vector<Feed> feeds;
    for (const auto& [name, array] : draft_.inputs) {
      const Shape open(array.shape.size(), HXR_UNKNOWN);
      sketch.inputs.push_back({name, array.dtype, way % 3 == 0 ? open : array.shape});
      feeds.push_back({array});
    }
    const std::string file = sketch.to_onnx();
    exercise(Model(runtime(), std::as_bytes(std::span(file))), feeds, way,
             std::hash<std::string>()(file) % 256);
  }

 private:
  void start_with(const Json& row) {
    opset_ =
        std::max(row["first_version"].get<int64_t>(), 26 - static_cast<int64_t>(choose_.below(26)));
    Names operands(row["inputs"][0].get<size_t>());
    const Shape shape = any_shape();
    std::ranges::generate(operands, [&] { return draft_.input(shape); });
    const size_t outputs = row["outputs"][0].get<size_t>() + choose_.below(4) / 3;
    draft_.outputs = draft_.several(outputs, name_in_sketch(row), operands, {});
  }

  Shape any_shape() {
    Shape shape(choose_.below(6));
    std::ranges::generate(shape, [&] { return (choose_.below(6) + 2) % 6; });
    return shape;
  }

  Name any_operand() {
    const size_t kind = choose_.below(4);
    if (kind == 0) {
      return draft_.ints(choose_.integers(choose_.below(9)));
    }
    const hxr_dtype dtype = kind == 1 ? HXR_F32 : HXR_BOOL + choose_.below(HXR_F64);
    const cli::conform::Fill fill{dtype, 0, 3};
    return choose_.below(2) == 0 ? draft_.input(any_shape(), fill)
                                 : draft_.constant(any_shape(), fill);
  }

  void set_attribute(Sketch::Node& node) {
    const auto row = std::find_if(operators().begin(), operators().end(),
                                  [&](const Json& one) { return name_in_sketch(one) == node.op; });
    std::istringstream words(row != operators().end() ? row->value("attributes", "") : "");
    const Names names{std::istream_iterator<Name>(words), {}};
    if (names.empty()) {
      return;
    }
    const Name& name = choose_.among(names);
    std::erase_if(node.attributes, [&](const Attribute& one) { return one.name == name; });
    const std::array<std::function<decltype(Attribute::value)()>, 5> kinds{
        [&] { return choose_.integer(); }, [&] { return choose_.integers(choose_.below(7)); },
        [&] { return choose_.real(); }, [&] { return std::string(choose_.among(kWords)); },
        [&] { return std::vector<double>(choose_.below(5), choose_.real()); }};
    node.attributes.push_back({name, choose_.among(kinds)()});
  }

  void set_element(Array& array) {
    if (array.bytes.empty()) {
      return;
    }
    const size_t size = size_of(array.dtype);
    std::byte* element = &array.bytes[choose_.below(array.bytes.size() / size) * size];
    if (is_float(array.dtype)) {
      const double value = choose_.real();
      std::ranges::copy(from_doubles(array.dtype, {}, {&value, 1}).bytes, element);
    } else {
      const int64_t value = choose_.integer();
      std::memcpy(element, &value, size);
    }
  }

  void spoil(Sketch::Node& node) {
    const size_t way = choose_.below(6);
    auto& tensors = choose_.below(2) == 0 ? draft_.constants : draft_.inputs;
    if (way == 0 && !node.attributes.empty()) {
      if (auto* list = std::get_if<Shape>(&choose_.among(node.attributes).value);
          list != nullptr && !list->empty()) {
        choose_.among(*list) = choose_.integer();
      }
    } else if (way <= 1) {
      set_attribute(node);
    } else if (way == 2 && !tensors.empty()) {
      set_element(choose_.among(tensors).array);
    } else if (way == 3 && !tensors.empty()) {
      Array& array = choose_.among(tensors).array;
      if (!array.shape.empty()) {
        Shape shape = array.shape;
        choose_.among(shape) = static_cast<int64_t>(choose_.below(4));
        array = seeded(array.dtype, shape, 0);
      }
    } else if (way == 4 && !node.inputs.empty()) {
      choose_.among(node.inputs) = any_operand();
    } else {
      node.inputs.push_back(choose_.below(4) == 0 ? "" : any_operand());
    }
  }

  Choices choose_;
  cli::conform::Draft draft_;
  int64_t opset_ = 18;
};

}  // namespace

void try_operator(std::string_view input) {
  constexpr size_t kMostChoices = 128;
  require(!input.empty() && input.size() <= kMostChoices, "there are too few or too many choices");
  Spoiler(input.substr(1)).run(static_cast<uint8_t>(input[0]));
}

}  // namespace hexrun::fuzz
