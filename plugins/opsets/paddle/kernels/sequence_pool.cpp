// `sequence_pool`, `sequence_softmax` and `lod_reset`.
#include <cmath>
#include <numeric>

#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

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
  require(results.contains(kind),
          "attribute 'pooltype' must be SUM, AVERAGE, SQRT, MAX, FIRST or LAST, but is '", kind,
          "'");
  return results.at(kind);
}

void run_pool(const Run& run) {
  const Shape offsets = run.sequences("X");
  const auto x = run.floats("X");
  Shape shape = run.tensor("X").copy_shape();
  shape[0] = std::ssize(offsets) - 1;
  check_result_size(HXR_F32, shape);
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
  require(std::ssize(values) == offsets.back(),
          "input 'X' must have one element in each row, but is ", run.tensor("X"));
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
    lod.push_back(run.has("Y") ? run.integers("Y") : run.ints("target_lod"));
    require(
        !lod.back().empty(),
        "the new offsets must come from input 'Y' or attribute 'target_lod', but both are empty");
  }
  check_lod(lod, run.tensor("X"));
  run.emit("Out", run.tensor("X"));
  run.emit_lod("Out", lod);
}

}  // namespace

Ops sequence_pool_kernels() {
  return tuned({
      kernel<infer_pool, run_pool>("sequence_pool"),
      kernel<infer_same, run_softmax>("sequence_softmax", 0),
      kernel<infer_same, run_lod_reset>("lod_reset"),
  });
}

}  // namespace hexrun::paddle
