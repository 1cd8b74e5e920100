#include "conform/draft.hpp"

#include <cmath>
#include <numeric>

namespace hexrun::cli::conform {
namespace {

/// The standard's distributions differ between libraries, and a case must be the same everywhere.
int64_t between(std::mt19937_64& engine, int64_t least, int64_t greatest) {
  return least + static_cast<int64_t>(engine() % (greatest - least + 1));
}

}  // namespace

Draft::Draft(uint64_t seed, int variant)
    : structure_(seed),
      values_(seed + 1 + variant),
      extents_change_(chance(0.7)),
      is_last_(variant == kVariants - 1) {}

int64_t Draft::pick(int64_t least, int64_t greatest) {
  return between(structure_, least, greatest);
}

int64_t Draft::channels(int64_t most) {
  const auto count = one_of<int64_t>(
      {1, 2, 3, 4, 5, 8, 12, 15, 16, 17, 24, 32, 33, 48, 63, 64, 65, 100, 128, 130, 256, 515});
  return count <= most ? count : channels(most);
}

int64_t Draft::extent(int64_t least, int64_t greatest) {
  if (!extents_change_) {
    return pick(least, greatest);
  }
  return is_last_ && between(values_, 0, 3) == 0 ? 0 : between(values_, least, greatest);
}

Shape Draft::shape(int64_t least_rank) {
  constexpr std::array<int64_t, 7> kLongest{1, 3000, 70, 17, 9, 5, 4};
  Shape extents(pick(least_rank, 6));
  for (int64_t& one : extents) {
    one = chance(0.4) ? channels(kLongest[extents.size()]) : extent(1, kLongest[extents.size()]);
  }
  return extents;
}

Shape Draft::narrowed(Shape shape) {
  if (chance(0.6)) {
    shape.erase(shape.begin(), shape.begin() + (chance(0.5) ? pick(0, std::ssize(shape)) : 0));
    std::ranges::for_each(shape, [&](int64_t& one) { one = chance(0.4) ? 1 : one; });
  }
  return shape;
}

Shape Draft::permutation(int64_t rank) {
  Shape axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  for (int64_t i = 0; i < rank; ++i) {
    std::swap(axes[i], axes[pick(i, rank - 1)]);
  }
  return axes;
}

Shape Draft::some_axes(int64_t rank) {
  Shape axes = permutation(rank);
  axes.resize(pick(1, rank));
  std::ranges::sort(axes);
  return axes;
}

Array Draft::filled(const Shape& shape, const Fill& fill) {
  constexpr std::array<double, 12> kEdges{0,   -0.0,  0.5,  -0.5,     1,         -1,
                                          2.5, -1e-4, 1e-4, INFINITY, -INFINITY, NAN};
  constexpr int64_t kSteps = 1 << 24;
  std::vector<double> values(count_elements(shape));
  for (double& value : values) {
    value = fill.least + (fill.greatest - fill.least) *
                             static_cast<double>(between(values_, 0, kSteps)) / kSteps;
    if (fill.has_edges && between(values_, 0, 4) == 0) {
      value = kEdges[between(values_, 0, kEdges.size() - 1)];
    }
    value = is_float(fill.dtype) ? value : std::round(value);
  }
  return from_doubles(fill.dtype, shape, values);
}

Name Draft::add(std::vector<Tensor>& list, Array array) {
  list.push_back({text(&list == &inputs ? "input" : "constant", list.size()), std::move(array)});
  return list.back().name;
}

Name Draft::input(const Shape& shape, const Fill& fill) { return add(inputs, filled(shape, fill)); }

Name Draft::constant(const Shape& shape, const Fill& fill) {
  return add(constants, filled(shape, fill));
}

Name Draft::awkward(const Shape& shape, const Fill& fill) {
  if (shape.empty() || chance(0.5)) {
    return input(shape, fill);
  }
  Shape stored = shape;
  if (chance(0.7)) {
    const Shape axes = permutation(std::ssize(shape));
    for (size_t i = 0; i < axes.size(); ++i) {
      stored[axes[i]] = shape[i];
    }
    return op("transpose", {input(stored, fill)}, {{"axes", axes}});
  }
  const int64_t axis = pick(0, std::ssize(shape) - 1);
  const int64_t skipped = pick(1, 4);
  stored[axis] += skipped;
  return op("slice", {input(stored, fill), ints({skipped}), ints({INT32_MAX}), ints({1})},
            {{"axes", Shape{axis}}});
}

Name Draft::weights(const Shape& shape, const Fill& fill) {
  return chance(0.8) ? constant(shape, fill) : awkward(shape, fill);
}

Name Draft::operand(const Shape& shape, const Fill& fill) {
  return extents_change_ ? awkward(shape, fill) : weights(shape, fill);
}

Name Draft::ints(const Shape& list, bool of_extents) {
  const std::vector<double> values(list.begin(), list.end());
  return add(of_extents && extents_change_ ? inputs : constants,
             from_doubles(HXR_I64, {std::ssize(list)}, values));
}

Name Draft::op(const std::string& kind, Names operands, std::vector<Attribute> attributes) {
  return several(1, kind, std::move(operands), std::move(attributes))[0];
}

Names Draft::several(size_t count, const std::string& kind, Names operands,
                     std::vector<Attribute> attributes) {
  Names results;
  while (results.size() < count) {
    results.push_back(text(kind, nodes.size(), "_", results.size()));
  }
  nodes.push_back({kind, std::move(operands), results, std::move(attributes)});
  return results;
}

Name Draft::epilogue(Name x, const Shape& tail) {
  for (int64_t left = one_of<int64_t>({0, 0, 1, 2, 3, 10}); left > 0; --left) {
    if (chance(0.1)) {
      output(x);
    }
    if (chance(0.4)) {
      x = op(one_of({"relu", "silu", "gelu", "tanh", "abs", "sigmoid"}), {x});
    } else {
      const Name other = chance(0.3) ? scalar(0.75) : operand(narrowed(tail));
      x = op(one_of({"add", "sub", "mul", "max"}), chance(0.5) ? Names{x, other} : Names{other, x});
    }
  }
  return x;
}

}  // namespace hexrun::cli::conform
