#include "conform/case_builder.hpp"

#include <cmath>
#include <map>
#include <numeric>

namespace hexrun::cli::conform {
namespace {

/// The standard's distributions differ between libraries, and a case must be the same everywhere.
int64_t between(std::mt19937_64& engine, int64_t least, int64_t greatest) {
  return least + static_cast<int64_t>(engine() % (greatest - least + 1));
}

}  // namespace

CaseBuilder::CaseBuilder(uint64_t seed, int variant, Omissions omissions)
    : structure_(seed),
      values_(seed + 1 + variant),
      extents_change_(chance(0.7)),
      is_last_(variant == kVariants - 1),
      omissions_(omissions) {}

int64_t CaseBuilder::pick(int64_t least, int64_t greatest) {
  return between(structure_, least, greatest);
}

int64_t CaseBuilder::channels(int64_t most) {
  const auto count = one_of<int64_t>(
      {1, 2, 3, 4, 5, 8, 12, 15, 16, 17, 24, 32, 33, 48, 63, 64, 65, 100, 128, 130, 256, 515});
  return count <= most ? count : channels(most);
}

int64_t CaseBuilder::extent(int64_t least, int64_t greatest) {
  if (!extents_change_) {
    return pick(least, greatest);
  }
  return is_last_ && between(values_, 0, 3) == 0 && !omissions_.empty
             ? 0
             : between(values_, least, greatest);
}

Shape CaseBuilder::shape(int64_t least_rank) {
  constexpr std::array<int64_t, 7> kLongest{1, 3000, 70, 17, 9, 5, 4};
  Shape extents(pick(least_rank, 6));
  for (int64_t& one : extents) {
    one = chance(0.4) ? channels(kLongest[extents.size()]) : extent(1, kLongest[extents.size()]);
  }
  return extents;
}

Shape CaseBuilder::broadcastable_to(Shape shape) {
  if (chance(0.6)) {
    shape.erase(shape.begin(), shape.begin() + (chance(0.5) ? pick(0, std::ssize(shape)) : 0));
    std::ranges::for_each(shape, [&](int64_t& one) { one = chance(0.4) ? 1 : one; });
  }
  return shape;
}

Shape CaseBuilder::permutation(int64_t rank) {
  Shape axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  for (int64_t i = 0; i < rank; ++i) {
    std::swap(axes[i], axes[pick(i, rank - 1)]);
  }
  return axes;
}

Shape CaseBuilder::some_axes(int64_t rank) {
  Shape axes = permutation(rank);
  axes.resize(pick(1, rank));
  std::ranges::sort(axes);
  return axes;
}

Array CaseBuilder::filled(const Shape& shape, const ValueRange& range) {
  constexpr std::array<double, 12> kSpecialValues{0,   -0.0,  0.5,  -0.5,     1,         -1,
                                                  2.5, -1e-4, 1e-4, INFINITY, -INFINITY, NAN};
  constexpr int64_t kSteps = 1 << 24;
  std::vector<double> values(count_elements(shape));
  for (double& value : values) {
    value = range.least + (range.greatest - range.least) *
                              static_cast<double>(between(values_, 0, kSteps)) / kSteps;
    if (range.has_special_values && between(values_, 0, 4) == 0) {
      value = kSpecialValues[between(values_, 0, kSpecialValues.size() - 1)];
      value = (omissions_.nan && std::isnan(value)) || (omissions_.infinity && std::isinf(value))
                  ? 0
                  : value;
    }
    value = is_float(range.dtype) ? value : std::round(value);
  }
  return from_doubles(range.dtype, shape, values);
}

Name CaseBuilder::add(std::vector<Tensor>& list, Array array) {
  list.push_back({text(&list == &inputs ? "input" : "constant", list.size()), std::move(array)});
  return list.back().name;
}

Name CaseBuilder::input(const Shape& shape, const ValueRange& range) {
  return add(inputs, filled(shape, range));
}

Name CaseBuilder::constant(const Shape& shape, const ValueRange& range) {
  return add(constants, filled(shape, range));
}

Name CaseBuilder::strided_input(const Shape& shape, const ValueRange& range) {
  if (shape.empty() || chance(0.5)) {
    return input(shape, range);
  }
  Shape stored = shape;
  if (chance(0.7)) {
    const Shape axes = permutation(std::ssize(shape));
    for (size_t i = 0; i < axes.size(); ++i) {
      stored[axes[i]] = shape[i];
    }
    return op("transpose", {input(stored, range)}, {{"axes", axes}});
  }
  const int64_t axis = pick(0, std::ssize(shape) - 1);
  const int64_t skipped = pick(1, 4);
  stored[axis] += skipped;
  return op("slice", {input(stored, range), ints({skipped}), ints({INT32_MAX}), ints({1})},
            {{"axes", Shape{axis}}});
}

Name CaseBuilder::weights(const Shape& shape, const ValueRange& range) {
  return chance(0.8) ? constant(shape, range) : strided_input(shape, range);
}

Name CaseBuilder::operand(const Shape& shape, const ValueRange& range) {
  return extents_change_ ? strided_input(shape, range) : weights(shape, range);
}

Name CaseBuilder::ints(const Shape& list, bool of_extents) {
  const std::vector<double> values(list.begin(), list.end());
  return add(of_extents && extents_change_ ? inputs : constants,
             from_doubles(HXR_I64, {std::ssize(list)}, values));
}

Name CaseBuilder::op(const std::string& kind, Names operands, sdk::Attributes attributes) {
  return multi_output_op(1, kind, std::move(operands), std::move(attributes))[0];
}

Names CaseBuilder::multi_output_op(size_t count, const std::string& kind, Names operands,
                                   sdk::Attributes attributes) {
  Names results;
  while (results.size() < count) {
    results.push_back(text(kind, nodes.size(), "_", results.size()));
  }
  nodes.push_back({kind, std::move(operands), std::move(attributes), results});
  return results;
}

Name CaseBuilder::onnx_op(const std::string& kind, Names operands, sdk::Attributes attributes) {
  Name result = op(kind, std::move(operands), std::move(attributes));
  nodes.back().domain = "onnx";
  nodes.back().version = 18;
  return result;
}

// Where it can, a parameter has another value than the usual one, which a backend might assume.
Name CaseBuilder::activation(const base::ActivationInfo& activation, const Name& x) {
  static const std::map<std::string_view, double> unusual{
      {"min", -0.5}, {"max", 2}, {"alpha", 0.25}};
  sdk::Attributes attributes;
  for (const auto& [name, usual] : activation.parameters()) {
    attributes.emplace_back(name, unusual.contains(name) ? unusual.at(name) : usual);
  }
  return op(activation.name, {x}, attributes);
}

Name CaseBuilder::epilogue(Name x, const Shape& tail) {
  for (int64_t left = one_of<int64_t>({0, 0, 1, 2, 3, 10}); left > 0; --left) {
    if (chance(0.1)) {
      output(x);
    }
    if (chance(0.4)) {
      // `abs` stands for the unary operators that are not activations.
      const auto choice = static_cast<size_t>(pick(0, std::ssize(base::kActivations)));
      x = choice < base::kActivations.size() ? activation(base::kActivations[choice], x)
                                             : op("abs", {x});
    } else {
      const Name other = chance(0.3) ? scalar(0.75) : operand(broadcastable_to(tail));
      x = op(one_of({"add", "sub", "mul", "max"}), chance(0.5) ? Names{x, other} : Names{other, x});
    }
  }
  return x;
}

GraphBuilder CaseBuilder::graph(std::span<const Shape> input_shapes) const {
  GraphBuilder graph;
  for (size_t index = 0; index < inputs.size(); ++index) {
    graph.input(inputs[index].name, inputs[index].array.dtype, input_shapes[index]);
  }
  for (const auto& [name, array] : constants) {
    graph.constant(array.view(), name);
  }
  for (const GraphBuilder::Node& node : nodes) {
    graph.node(node);
  }
  for (const Name& name : outputs) {
    graph.output(name);
  }
  return graph;
}

}  // namespace hexrun::cli::conform
