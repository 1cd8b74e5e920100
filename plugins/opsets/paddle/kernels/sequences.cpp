// Operators on ragged tensors.
#include <cmath>
#include <numeric>

#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

Signature infer_expand(const Operands& in) { return {{"Out", with_open_rows(in.tensor("X"))}}; }

void run_expand(const Run& run) {
  const TensorView x = run.tensor("X");
  const Lod own = run.lod("X");
  const Lod other = run.lod("Y");
  require(!other.empty(), "its Y has no LoD; give the offsets of the model's input, as with --lod");
  require(own.size() <= 1, "its X has ", own.size(), " LoD levels, and may have one");
  const int64_t level = run.integer("ref_level", -1);
  require(level >= -1 && level < std::ssize(other), "its ref_level is ", level, ", but Y has ",
          other.size(), " LoD levels");
  const Shape& repeats = level < 0 ? other.back() : other[level];
  if (repeats.size() <= 1) {
    run.emit("Out", x);
    run.emit_lod("Out", own);
    return;
  }
  Shape units = own.empty() ? Shape(x.dims[0] + 1) : own[0];
  if (own.empty()) {
    std::iota(units.begin(), units.end(), 0);
  }
  require(units.size() == repeats.size(), "its X has ", units.size() - 1,
          own.empty() ? " rows" : " sequences", ", but the LoD of Y has ", repeats.size() - 1,
          " sequences");

  const auto row = static_cast<int64_t>(count_bytes(x.dtype, x.shape().subspan(1)));
  const auto* rows = static_cast<const std::byte*>(x.data);
  std::vector<std::byte> bytes;
  Shape offsets{0};
  for (size_t i = 1; i < units.size(); ++i) {
    for (int64_t copy = repeats[i - 1]; copy < repeats[i]; ++copy) {
      bytes.insert(bytes.end(), rows + units[i - 1] * row, rows + units[i] * row);
      offsets.push_back(offsets.back() + units[i] - units[i - 1]);
    }
  }
  Shape shape = x.copy_shape();
  shape[0] = offsets.back();
  run.emit("Out", {x.dtype, shape, bytes.data()});
  run.emit_lod("Out", own.empty() ? Lod() : Lod{offsets});
}

Signature infer_pool(const Operands& in) {
  const Type pooled = with_open_rows(in.tensor("X"));
  in.expect("X", HXR_F32, pooled.shape);
  return {{"Out", pooled}, {"MaxIndex", {HXR_I32, pooled.shape}}};
}

/// `column` is not empty.
double pool_column(std::string_view kind, const std::vector<double>& column) {
  const double sum = std::reduce(column.begin(), column.end());
  const auto count = static_cast<double>(column.size());
  const std::map<std::string_view, double> results{{"SUM", sum},
                                                   {"AVERAGE", sum / count},
                                                   {"SQRT", sum / std::sqrt(count)},
                                                   {"MAX", std::ranges::max(column)},
                                                   {"FIRST", column.front()},
                                                   {"LAST", column.back()}};
  require(results.contains(kind), "its pooltype '", kind, "' is unknown");
  return results.at(kind);
}

void run_pool(const Run& run) {
  const Shape offsets = run.sequences("X");
  const auto x = run.floats("X");
  Shape shape = run.tensor("X").copy_shape();
  shape[0] = std::ssize(offsets) - 1;
  const int64_t width = count_elements(Dims(shape).subspan(1));
  std::vector<float> pooled(count_elements(shape), static_cast<float>(run.real("pad_value", 0)));
  std::vector<int32_t> places(pooled.size(), -1);
  for (int64_t i = 0; i < std::ssize(pooled); ++i) {
    std::vector<double> column;
    for (int64_t row = offsets[i / width]; row < offsets[i / width + 1]; ++row) {
      column.push_back(x[row * width + i % width]);
    }
    if (!column.empty()) {
      pooled[i] = static_cast<float>(pool_column(run.string("pooltype", "AVERAGE"), column));
      places[i] = static_cast<int32_t>(offsets[i / width] +
                                       (std::ranges::max_element(column) - column.begin()));
    }
  }
  Lod outer = run.lod("X");
  outer.pop_back();
  run.emit("Out", shape, pooled);
  run.emit("MaxIndex", shape, places);
  run.emit_lod("Out", outer);
}

Signature infer_same(const Operands& in) { return {{"Out", in.tensor("X")}}; }

void run_softmax(const Run& run) {
  const Shape offsets = run.sequences("X");
  std::vector<float> values(run.floats("X").begin(), run.floats("X").end());
  require(std::ssize(values) == offsets.back(), "its X must have one element in each row, but is ",
          run.tensor("X"));
  for (size_t i = 1; i < offsets.size(); ++i) {
    const auto sequence = std::span(values).subspan(offsets[i - 1], offsets[i] - offsets[i - 1]);
    const float largest = sequence.empty() ? 0 : std::ranges::max(sequence);
    std::ranges::for_each(sequence, [&](float& x) { x = std::exp(x - largest); });
    std::ranges::for_each(
        sequence, [sum = std::reduce(sequence.begin(), sequence.end())](float& x) { x /= sum; });
  }
  run.emit("Out", run.tensor("X").copy_shape(), values);
}

/// The new offsets are Y's own, or else Y's elements, or else the attribute.
void run_lod_reset(const Run& run) {
  Lod lod = run.has("Y") ? run.lod("Y") : Lod();
  if (lod.empty()) {
    lod = run.flag("append") ? run.lod("X") : Lod();
    lod.push_back(run.has("Y") ? run.tensor("Y").to_vector<int64_t>() : run.ints("target_lod"));
    require(!lod.back().empty(), "it has no offsets to set");
  }
  check_lod(lod, run.tensor("X"));
  run.emit("Out", run.tensor("X"));
  run.emit_lod("Out", lod);
}

}  // namespace

Ops sequence_ops() {
  return {
      kernel<infer_expand, run_expand>("sequence_expand"),
      kernel<infer_pool, run_pool>("sequence_pool"),
      kernel<infer_same, run_softmax>("sequence_softmax", 0),
      kernel<infer_same, run_lod_reset>("lod_reset"),
  };
}

}  // namespace hexrun::paddle
