// Operators on ragged tensors.
#include <cmath>
#include <numeric>

#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

/// The type of X with any number of rows.
Type with_open_rows(const Operands& in) {
  Type type = in.tensor("X");
  require(!type.shape.empty(), "its X is a scalar");
  type.shape[0] = kAny;
  return type;
}

Signature infer_expand(const Operands& in) { return {{"Out", with_open_rows(in)}}; }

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
  const Type pooled = with_open_rows(in);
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

/// The emissions are [rows, tags] with offsets, or [batch, time, tags] with a Length.
Signature infer_crf(const Operands& in) {
  const TensorView emission = in.expect("Emission", HXR_F32, Shape(in.has("Length") ? 3 : 2, kAny));
  const int64_t tags = emission.shape().back();
  require(tags != 0, "it has no tags");
  in.expect("Transition", HXR_F32, {is_known(tags) ? tags + 2 : kAny, tags});
  return {{"ViterbiPath", {HXR_I64, {emission.dims[0], in.has("Length") ? emission.dims[1] : 1}}}};
}

/// The transitions' first two rows weigh the first tag and the last.
void viterbi(const float* emissions, std::span<const float> transitions, int64_t tags,
             std::span<int64_t> path) {
  std::vector<float> best(transitions.begin(), transitions.begin() + tags);
  std::vector<float> next(tags);
  Shape came_from(path.size() * tags);
  for (int64_t step = 0; step < std::ssize(path); ++step) {
    for (int64_t tag = 0; tag < tags; ++tag) {
      const auto score = [&](int64_t from) {
        return best[from] + transitions[(from + 2) * tags + tag];
      };
      int64_t& origin = came_from[step * tags + tag];
      for (int64_t from = 1; from < tags; ++from) {
        origin = score(from) > score(origin) ? from : origin;
      }
      next[tag] = (step == 0 ? best[tag] : score(origin)) + emissions[step * tags + tag];
    }
    std::swap(best, next);
  }
  std::transform(best.begin(), best.end(), transitions.begin() + tags, best.begin(), std::plus());
  int64_t tag = std::ranges::max_element(best) - best.begin();
  for (int64_t step = std::ssize(path) - 1; step >= 0; --step) {
    path[step] = tag;
    tag = came_from[step * tags + tag];
  }
}

/// With a Label, the result says where the path agrees with it.
void run_crf(const Run& run) {
  const Shape shape = infer_crf(run).at("ViterbiPath").shape;
  const int64_t tags = run.tensor("Emission").shape().back();
  const bool padded = run.has("Length");
  const Shape marks =
      padded ? run.tensor("Length").to_vector<int64_t>() : run.sequences("Emission");
  const Shape labels = run.has("Label") ? run.tensor("Label").to_vector<int64_t>() : Shape();
  Shape path(count_elements(shape));
  require((!padded || std::ssize(marks) == shape[0]) &&
              (!run.has("Label") || labels.size() == path.size()),
          "its Length or its Label does not suit its Emission");
  for (int64_t i = 0; i < std::ssize(marks) - (padded ? 0 : 1); ++i) {
    const int64_t first = padded ? i * shape[1] : marks[i];
    const int64_t length = padded ? marks[i] : marks[i + 1] - first;
    require(!padded || (length >= 0 && length <= shape[1]), "the Length ", length,
            " is out of range");
    viterbi(run.floats("Emission").data() + first * tags, run.floats("Transition"), tags,
            std::span(path).subspan(first, length));
    for (int64_t row = first; !labels.empty() && row < first + length; ++row) {
      path[row] = path[row] == labels[row] ? 1 : 0;
    }
  }
  run.emit("ViterbiPath", shape, path);
}

}  // namespace

Ops sequence_ops() {
  return {
      kernel<infer_expand, run_expand>("sequence_expand"),
      kernel<infer_pool, run_pool>("sequence_pool"),
      kernel<infer_same, run_softmax>("sequence_softmax", 0),
      kernel<infer_same, run_lod_reset>("lod_reset"),
      kernel<infer_crf, run_crf>("crf_decoding", 0),
  };
}

}  // namespace hexrun::paddle
