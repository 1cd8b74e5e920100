// One operator with odd attributes and operands. It starts as a valid conformance case, or as any
// operator that lists its attributes, and the rest of the input mutates it step by step.
#include <cstring>
#include <sstream>

#include "conform/generators/generators.hpp"
#include "lib/text/json.hpp"
#include "mutation.hpp"
#include "targets.hpp"

namespace hexrun::fuzz {
namespace {

using cli::conform::Name;
using cli::conform::Names;

/// Values of the attributes that take text.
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

class CaseMutator {
 public:
  explicit CaseMutator(std::string_view input)
      : choose_(input),
        builder_(choose_.below(1 << 16), 0),
        doomed_allocation_(std::hash<std::string_view>()(input) % 256) {
    static const cli::conform::Generators generators = cli::conform::all_generators();
    const cli::conform::Generator& generator = choose_.among(generators);
    if (choose_.below(2) == 0 && !generator.is_timed) {
      builder_.output(generator.write(builder_));
    } else {
      start_with(choose_.among(operators()));
    }
    while (choose_.has_more() && !builder_.nodes.empty()) {
      mutate(choose_.among(builder_.nodes));
    }
  }

  void run(unsigned way) const {
    std::vector<Shape> shapes;
    std::vector<Feed> feeds;
    for (const auto& [name, array] : builder_.inputs) {
      shapes.push_back(way % 3 == 0 ? Shape(array.shape.size(), HXR_UNKNOWN) : array.shape);
      feeds.push_back({array});
    }
    exercise(builder_.graph(shapes).build(runtime()), feeds, way, doomed_allocation_);
  }

 private:
  void start_with(const Json& row) {
    const int64_t version =
        std::max(row["first_version"].get<int64_t>(), 26 - static_cast<int64_t>(choose_.below(26)));
    Names operands(row["inputs"][0].get<size_t>());
    const Shape shape = any_shape();
    std::ranges::generate(operands, [&] { return builder_.input(shape); });
    const size_t outputs = row["outputs"][0].get<size_t>() + choose_.below(4) / 3;
    builder_.outputs = builder_.multi_output_op(outputs, row["name"], operands, {});
    GraphBuilder::Node& node = builder_.nodes.back();
    node.domain = row["domain"];
    node.version = node.domain == "onnx" ? version : row["first_version"].get<int64_t>();
  }

  Shape any_shape() {
    Shape shape(choose_.below(6));
    std::ranges::generate(shape, [&] { return (choose_.below(6) + 2) % 6; });
    return shape;
  }

  Name any_operand() {
    const size_t kind = choose_.below(4);
    if (kind == 0) {
      return builder_.ints(choose_.integers(choose_.below(9)));
    }
    const hxr_dtype dtype = kind == 1 ? HXR_F32 : HXR_BOOL + choose_.below(HXR_F64);
    const cli::conform::ValueRange range{dtype, 0, 3};
    return choose_.below(2) == 0 ? builder_.input(any_shape(), range)
                                 : builder_.constant(any_shape(), range);
  }

  void set_attribute(GraphBuilder::Node& node) {
    const auto row = std::find_if(operators().begin(), operators().end(), [&](const Json& one) {
      return one["name"] == node.op && one["domain"] == node.domain;
    });
    std::istringstream words(row != operators().end() ? row->value("attributes", "") : "");
    const Names names{std::istream_iterator<Name>(words), {}};
    if (names.empty()) {
      return;
    }
    const Name& name = choose_.among(names);
    std::erase_if(node.attributes, [&](const sdk::Attribute& one) { return one.name() == name; });
    const std::array<std::function<sdk::Attribute()>, 5> kinds{
        [&] { return sdk::Attribute(name, choose_.integer()); },
        [&] { return sdk::Attribute(name, choose_.integers(choose_.below(7))); },
        [&] { return sdk::Attribute(name, choose_.real()); },
        [&] { return sdk::Attribute(name, choose_.among(kWords)); },
        [&] {
          return sdk::Attribute(name, std::vector<double>(choose_.below(5), choose_.real()));
        }};
    node.attributes.push_back(choose_.among(kinds)());
  }

  void set_list_item(sdk::Attribute& attribute) {
    if (const auto* old = std::get_if<Shape>(&attribute.content());
        old != nullptr && !old->empty()) {
      Shape list = *old;
      choose_.among(list) = choose_.integer();
      attribute = sdk::Attribute(attribute.name(), list);
    }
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

  void mutate(GraphBuilder::Node& node) {
    const size_t way = choose_.below(6);
    auto& tensors = choose_.below(2) == 0 ? builder_.constants : builder_.inputs;
    if (way == 0 && !node.attributes.empty()) {
      set_list_item(choose_.among(node.attributes));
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
  cli::conform::CaseBuilder builder_;
  int64_t doomed_allocation_;
};

}  // namespace

void try_operator(std::string_view input) {
  constexpr size_t kMostChoices = 128;
  require(!input.empty() && input.size() <= kMostChoices, "there are too few or too many choices");
  CaseMutator(input.substr(1)).run(static_cast<uint8_t>(input[0]));
}

}  // namespace hexrun::fuzz
