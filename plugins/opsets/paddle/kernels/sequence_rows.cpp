// Operators that rearrange the rows of LoD (ragged) tensors: `sequence_concat`, `sequence_expand`,
// `sequence_pad`, `split_lod_tensor` and their like.
#include <numeric>

#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

/// Collects rows of one type, and cuts them into sequences.
class Rows {
 public:
  /// A row has the axes of `like` from `first_axis` on.
  explicit Rows(const TensorView& like, size_t first_axis = 1)
      : dtype_(like.dtype), row_(like.shape().begin() + first_axis, like.shape().end()) {}

  /// Checks the size of a result that may be far larger than the inputs. `leading` replaces the
  /// first axis.
  void check_size(Shape leading) const {
    leading.insert(leading.end(), row_.begin(), row_.end());
    check_result_size(dtype_, leading);
  }

  void add(const TensorView& from, int64_t first, int64_t count = 1) {
    const auto size = static_cast<int64_t>(count_bytes(dtype_, row_));
    require(from.dtype == dtype_ &&
                (size == 0 || first + count <= static_cast<int64_t>(from.bytes()) / size),
            "an input must be of ", name_of(dtype_), " and have ", first + count, " rows of ", row_,
            ", but is ", from);
    const auto* start = static_cast<const std::byte*>(from.data) + first * size;
    bytes_.insert(bytes_.end(), start, start + count * size);
    count_ += count;
  }

  void end_sequence() { offsets_.push_back(count_); }
  const Shape& offsets() const { return offsets_; }

  /// `leading` replaces the first axis.
  void emit(const Run& run, std::string_view slot, Shape leading = {}) const {
    Shape shape = leading.empty() ? Shape{count_} : std::move(leading);
    shape.insert(shape.end(), row_.begin(), row_.end());
    run.emit(slot, {dtype_, shape, bytes_.data()});
  }

  void emit_ragged(const Run& run, std::string_view slot) const {
    emit(run, slot);
    run.emit_lod(slot, {offsets_});
  }

 private:
  hxr_dtype dtype_;
  Shape row_;
  std::vector<std::byte> bytes_;
  int64_t count_ = 0;
  Shape offsets_{0};
};

void require_alike(const TensorView& a, const TensorView& b) {
  require(
      a.rank > 0 && b.rank > 0 && std::ranges::equal(a.shape().subspan(1), b.shape().subspan(1)),
      "the inputs may differ only in their number of rows, but are ", a, " and ", b);
}

Signature infer_rows(const Operands& in) { return {{"Out", with_open_rows(in.tensor("X"))}}; }

void run_concat(const Run& run) {
  std::vector<Shape> offsets;
  while (offsets.size() < run.input_places("X").size()) {
    require_alike(run.tensor("X"), run.tensor("X", offsets.size()));
    offsets.push_back(run.sequences("X", "", offsets.size()));
    require(offsets.back().size() == offsets[0].size(), "every input must have the first one's ",
            offsets[0].size() - 1, " sequences, but one has ", offsets.back().size() - 1);
  }
  Rows rows(run.tensor("X"));
  for (size_t i = 1; i < offsets[0].size(); ++i) {
    for (size_t input = 0; input < offsets.size(); ++input) {
      rows.add(run.tensor("X", input), offsets[input][i - 1],
               offsets[input][i] - offsets[input][i - 1]);
    }
    rows.end_sequence();
  }
  rows.emit_ragged(run, "Out");
}

void run_expand(const Run& run) {
  const TensorView x = run.tensor("X");
  const Lod own = run.lod("X");
  const Lod other = run.lod("Y");
  require(!other.empty(),
          "input 'Y' has no LoD; give the offsets of the model's input, as with --lod");
  require(own.size() <= 1, "input 'X' may have one LoD level, but has ", own.size());
  const int64_t level = run.integer("ref_level", -1);
  require(level >= -1 && level < std::ssize(other), "attribute 'ref_level' is ", level,
          ", but Y has ", other.size(), " LoD levels");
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
  require(units.size() == repeats.size(), "input 'X' has ", units.size() - 1,
          own.empty() ? " rows" : " sequences", ", but the LoD of Y has ", repeats.size() - 1,
          " sequences");

  Rows rows(x);
  int64_t total = 0;
  for (size_t i = 1; i < units.size(); ++i) {
    total += count_elements(Shape{repeats[i] - repeats[i - 1], units[i] - units[i - 1]});
    rows.check_size({total});
    for (int64_t copy = repeats[i - 1]; copy < repeats[i]; ++copy) {
      rows.add(x, units[i - 1], units[i] - units[i - 1]);
      rows.end_sequence();
    }
  }
  rows.emit(run, "Out");
  run.emit_lod("Out", own.empty() ? Lod() : Lod{rows.offsets()});
}

void run_expand_as(const Run& run) {
  const TensorView x = run.tensor("X");
  const Shape repeats = run.sequences("Y");
  require(x.dims[0] == std::ssize(repeats) - 1, "input 'X' has ", x.dims[0], " rows, but 'Y' has ",
          repeats.size() - 1, " sequences");
  Rows rows(x);
  rows.check_size({repeats.back()});
  for (int64_t row = 0; row < x.dims[0]; ++row) {
    for (int64_t copy = repeats[row]; copy < repeats[row + 1]; ++copy) {
      rows.add(x, row);
    }
    rows.end_sequence();
  }
  rows.emit_ragged(run, "Out");
}

Signature infer_reverse(const Operands& in) { return {{"Y", in.tensor("X")}}; }

void run_reverse(const Run& run) {
  const Shape offsets = run.sequences("X");
  Rows rows(run.tensor("X"));
  for (size_t i = 1; i < offsets.size(); ++i) {
    for (int64_t row = offsets[i] - 1; row >= offsets[i - 1]; --row) {
      rows.add(run.tensor("X"), row);
    }
  }
  rows.emit(run, "Y");
}

Signature infer_reshape(const Operands& in) {
  require(in.tensor("X").rank == 2 && in.integer("new_dim") > 0,
          "input 'X' must be a matrix and 'new_dim' must be positive, but they are ",
          in.tensor("X"), " and ", in.integer("new_dim", 0));
  return {{"Out", {in.tensor("X").dtype, {kAny, in.integer("new_dim")}}}};
}

void run_reshape(const Run& run) {
  const TensorView x = run.tensor("X");
  const int64_t width = run.integer("new_dim");
  Shape offsets = run.sequences("X");
  for (int64_t& offset : offsets) {
    require(offset * x.dims[1] % width == 0, "each sequence must fill whole rows of ", width,
            ", but one ends after ", offset * x.dims[1], " elements");
    offset = offset * x.dims[1] / width;
  }
  run.emit("Out", {x.dtype, Shape{offsets.back(), width}, x.data});
  run.emit_lod("Out", {offsets});
}

Signature infer_pad(const Operands& in) {
  Type padded = with_open_rows(in.tensor("X"));
  padded.shape.insert(padded.shape.begin(), kAny);
  return {{"Out", padded}, {"Length", {HXR_I64, {kAny}}}};
}

/// The pad is one element, or a whole row.
void run_pad(const Run& run) {
  const TensorView x = run.tensor("X");
  const TensorView given = run.tensor("PadValue");
  const Shape offsets = run.sequences("X");
  Shape lengths(offsets.size() - 1);
  std::transform(offsets.begin() + 1, offsets.end(), offsets.begin(), lengths.begin(),
                 std::minus());
  const int64_t longest = lengths.empty() ? 0 : std::ranges::max(lengths);
  const int64_t length =
      run.integer("padded_length", -1) < 0 ? longest : run.integer("padded_length");
  const int64_t width = count_elements(x.shape().subspan(1));
  require(length >= longest, "attribute 'padded_length' must be at least the longest sequence's ",
          longest, ", but is ", length);
  require(given.dtype == x.dtype && (given.size() == 1 || given.size() == width),
          "input 'PadValue' must be one element or one row of ", x, ", but is ", given);
  std::vector<std::byte> fill(width * size_of(x.dtype));
  for (size_t i = 0; i < fill.size(); ++i) {
    fill[i] = static_cast<const std::byte*>(given.data)[i % given.bytes()];
  }
  Rows rows(x);
  rows.check_size({std::ssize(lengths), length});
  for (size_t i = 0; i < lengths.size(); ++i) {
    rows.add(x, offsets[i], lengths[i]);
    for (int64_t step = lengths[i]; step < length; ++step) {
      rows.add({x.dtype, x.shape().subspan(1), fill.data()}, 0);
    }
  }
  rows.emit(run, "Out", {std::ssize(lengths), length});
  run.emit("Length", {std::ssize(lengths)}, lengths);
}

/// A matrix gives rows of one element.
Signature infer_unpad(const Operands& in) {
  Type type = with_open_rows(in.tensor("X"));
  require(type.shape.size() >= 2, "input 'X' must be [batch, steps, ...], but is ", in.tensor("X"));
  type.shape.erase(type.shape.begin() + 1);
  type.shape.resize(std::max<size_t>(type.shape.size(), 2), 1);
  return {{"Out", type}};
}

void run_unpad(const Run& run) {
  const TensorView x = run.tensor("X");
  const Shape lengths = run.integers("Length");
  require(std::ssize(lengths) == x.dims[0],
          "input 'Length' must have an entry for each sequence of ", x, ", but has ",
          lengths.size());
  Rows rows(x, 2);
  for (int64_t i = 0; i < x.dims[0]; ++i) {
    require(lengths[i] >= 0 && lengths[i] <= x.dims[1],
            "input 'Length' must hold values from 0 to ", x.dims[1], ", but holds ", lengths[i]);
    rows.add(x, i * x.dims[1], lengths[i]);
    rows.end_sequence();
  }
  rows.emit(run, "Out", x.rank == 2 ? Shape{rows.offsets().back(), 1} : Shape());
  run.emit_lod("Out", {rows.offsets()});
}

/// The mask has an entry for each sequence of X or, if it has none, for each row.
Shape masked_units(const Run& run) {
  supported_if(run.integer("level", 0) == 0 && run.lod("X").size() <= 1,
               "a LoD of several levels is not implemented");
  Shape units(run.tensor("Mask").size() + 1);
  std::iota(units.begin(), units.end(), 0);
  Shape offsets = run.lod("X").empty() ? units : run.sequences("X");
  require(offsets.size() == units.size(), "input 'Mask' must have an entry for each of the ",
          offsets.size() - 1, " sequences of 'X', but has ", units.size() - 1);
  return offsets;
}

Signature infer_split(const Operands& in) {
  return {{"OutTrue", with_open_rows(in.tensor("X"))},
          {"OutFalse", with_open_rows(in.tensor("X"))}};
}

void run_split(const Run& run) {
  const Shape units = masked_units(run);
  const std::vector<bool> mask = run.tensor("Mask").to_vector<bool>();
  for (const auto& [slot, wanted] : {std::pair("OutTrue", true), std::pair("OutFalse", false)}) {
    Rows rows(run.tensor("X"));
    for (size_t i = 0; i < mask.size(); ++i) {
      if (mask[i] == wanted) {
        rows.add(run.tensor("X"), units[i], units[i + 1] - units[i]);
        rows.end_sequence();
      }
    }
    rows.emit(run, slot);
    run.emit_lod(slot, run.lod("X").empty() ? Lod() : Lod{rows.offsets()});
  }
}

Signature infer_merge(const Operands& in) { return {{"Out", with_open_rows(in.tensor("InTrue"))}}; }

void run_merge(const Run& run) {
  constexpr std::array<std::string_view, 2> kSlots{"InFalse", "InTrue"};
  require_alike(run.tensor(kSlots[0]), run.tensor(kSlots[1]));
  const bool is_ragged = !run.lod("X").empty();
  const Shape units = masked_units(run);
  const std::vector<bool> mask = run.tensor("Mask").to_vector<bool>();
  const std::array lods{run.lod(kSlots[0]), run.lod(kSlots[1])};
  std::array<size_t, 2> units_taken{};
  std::array<int64_t, 2> rows_taken{};
  Rows rows(run.tensor("InTrue"));
  for (size_t i = 0; i < mask.size(); ++i) {
    const size_t side = mask[i] ? 1 : 0;
    const size_t unit = ++units_taken[side];
    const bool has_own = is_ragged && !lods[side].empty() && unit < lods[side].back().size();
    const int64_t count =
        has_own ? lods[side].back()[unit] - rows_taken[side] : units[i + 1] - units[i];
    rows.add(run.tensor(kSlots[side]), rows_taken[side], count);
    rows.end_sequence();
    rows_taken[side] += count;
  }
  rows.emit(run, "Out");
  run.emit_lod("Out", is_ragged ? Lod{rows.offsets()} : Lod());
}

Signature infer_context(const Operands& in) {
  require(in.tensor("X").rank == 2, "input 'X' must be a matrix, but is ", in.tensor("X"));
  require(in.integer("contextLength") > 0, "attribute 'contextLength' must be positive, but is ",
          in.integer("contextLength"));
  return {{"Out", {HXR_I64, {in.tensor("X").dims[0], in.integer("contextLength")}}}};
}

/// Gives, for each row, the indices of the rows in its context window. Indices beyond X's own rows
/// stand for the padding before and after a sequence.
void run_context(const Run& run) {
  const Shape offsets = run.sequences("X");
  const int64_t start = std::clamp<int64_t>(run.integer("contextStart", 0), INT32_MIN, INT32_MAX);
  const int64_t length = run.integer("contextLength");
  const int64_t later_pads = offsets.back() + std::max<int64_t>(-start, 0);
  Shape rows;
  for (size_t i = 1; i < offsets.size(); ++i) {
    for (int64_t at = offsets[i - 1] * length; at < offsets[i] * length; ++at) {
      const int64_t row = at / length + start + at % length;
      const int64_t beyond = row - (row < offsets[i - 1] ? offsets[i - 1] : offsets[i]);
      rows.push_back(row >= offsets[i - 1] && row < offsets[i] ? row : later_pads + beyond);
    }
  }
  run.emit("Out", {offsets.back(), length}, rows);
}

}  // namespace

Ops sequence_rows_kernels() {
  return {
      kernel<infer_rows, run_concat>("sequence_concat"),
      kernel<infer_rows, run_expand>("sequence_expand"),
      kernel<infer_rows, run_expand_as>("sequence_expand_as"),
      kernel<infer_reverse, run_reverse>("sequence_reverse", 0),
      kernel<infer_reshape, run_reshape>("sequence_reshape"),
      kernel<infer_pad, run_pad>("sequence_pad"),
      kernel<infer_unpad, run_unpad>("sequence_unpad"),
      kernel<infer_split, run_split>("split_lod_tensor"),
      kernel<infer_merge, run_merge>("merge_lod_tensor"),
      kernel<infer_context, run_context>("context_rows", 0),
  };
}

}  // namespace hexrun::paddle
