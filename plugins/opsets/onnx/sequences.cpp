// Sequences of tensors, and optional values.
//
// A sequence is stored as one tensor, so that branches and loops can carry it. Its bytes are a
// `PackedList`. It has its items' element type, so that this stays known, and the highest rank
// allowed, which tells it from an ordinary tensor. Where the items are known at load, the lowerings
// use them directly, and no sequence is built.
#include <map>

#include "common/joining.hpp"
#include "common/onnx_dtype.hpp"
#include "hexrun/limits.hpp"
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

using base::PackedList;
using base::TensorList;
using sdk::Call;
using sdk::Inputs;
using sdk::Type;
using sdk::Types;

Type sequence_type(hxr_dtype dtype, int64_t length = HXR_UNKNOWN) {
  Shape shape(HXR_MAX_RANK, 1);
  shape[0] = length;
  return {dtype, shape};
}

bool is_sequence(const TensorView& tensor) { return tensor.rank == HXR_MAX_RANK; }

PackedList list_in(const TensorView& sequence) {
  require(is_sequence(sequence), "the operator needs a sequence, but the input is ", sequence);
  require(reinterpret_cast<uintptr_t>(sequence.data) % 8 == 0,
          "the input is not a sequence that a sequence operator made");
  return PackedList({static_cast<const int64_t*>(sequence.data), sequence.bytes() / 8});
}

void emit(Call call, const TensorView& result) {
  std::copy_n(static_cast<const std::byte*>(result.data), result.bytes(),
              static_cast<std::byte*>(call.allocate_output(0, result).data));
}

/// Writes the output: `list`, with `erased` items from `position` on replaced by `inserted`.
void emit_list(Node node, Call call, const TensorList& inserted,
               const PackedList& list = PackedList(), int64_t position = 0, int64_t erased = 0) {
  const hxr_dtype dtype = node.output().dtype();
  for (const TensorView& item : inserted) {
    require(item.dtype == dtype, "a sequence of ", name_of(dtype), " cannot hold ", item);
  }
  list.splice(position, erased, inserted, call, 0, [&](int64_t words) {
    return std::pair(dtype, sequence_type(dtype, 8 * words / size_of(dtype)).shape);
  });
}

/// A position may count from the end, and is the last one if it is left out.
int64_t position_in(int64_t count, bool may_be_end, const std::optional<TensorView>& given) {
  if (given) {
    require(given->size() == 1, "input 'position' must be one number, but is ", *given);
  }
  const int64_t last = count - (may_be_end ? 0 : 1);
  const int64_t position = given ? integers_of(*given, "position")[0] : last;
  require(position >= -count && position <= last, "the position ", position,
          " is out of range for a sequence of ", count);
  return position < 0 ? position + count : position;
}

std::optional<TensorView> operand(Call call, size_t index) {
  return call.inputs().has(index) ? std::optional(call.input(index)) : std::nullopt;
}

template <size_t Input>
Types infer_sequence(Node /*node*/, Inputs inputs) {
  return {sequence_type(inputs[Input].dtype)};
}

Types infer_item(Node /*node*/, Inputs inputs) { return {Type::of_unknown_rank(inputs[0].dtype)}; }

void run_construct(Node node, Call call) {
  TensorList items;
  while (items.size() < node.num_inputs()) {
    items.push_back(call.input(items.size()));
  }
  emit_list(node, call, items);
}

void run_insert(Node node, Call call) {
  const PackedList list = list_in(call.input(0));
  require(list.size() == 0 || call.input(0).dtype == call.input(1).dtype, "a sequence of ",
          name_of(call.input(0).dtype), " cannot hold ", call.input(1));
  emit_list(node, call, {call.input(1)}, list, position_in(list.size(), true, operand(call, 2)));
}

void run_erase(Node node, Call call) {
  const PackedList list = list_in(call.input(0));
  emit_list(node, call, {}, list, position_in(list.size(), false, operand(call, 1)), 1);
}

void run_at(Node /*node*/, Call call) {
  const PackedList list = list_in(call.input(0));
  const TensorView item = list[position_in(list.size(), false, call.input(1))];
  require(item.dtype == call.input(0).dtype,
          "the input is not a sequence that a sequence operator made");
  emit(call, item);
}

void run_length(Node /*node*/, Call call) {
  call.output().elements<int64_t>()[0] = list_in(call.input(0)).size();
}

void run_concat(Node node, Call call) {
  const base::ListConcat joined(list_in(call.input(0)).items(), node.integer("axis"),
                                node.flag("new_axis"));
  require(joined.dtype == call.input(0).dtype,
          "the input is not a sequence that a sequence operator made");
  joined.write(call, 0);
}

/// A scalar is the size of every part but perhaps the last, and a list has each part's.
Shape part_sizes(int64_t extent, const std::optional<TensorView>& split) {
  const auto check_count = [](int64_t parts) {
    require(parts <= static_cast<int64_t>(kMaxTensors), "a split may make at most ", kMaxTensors,
            " parts, but this one makes ", parts);
  };
  check_count(split ? split->size() : 1);
  Shape sizes = split ? integers_of(*split, "split") : Shape{1};
  if (!split || split->rank == 0) {
    const int64_t size = sizes[0];
    require(size > 0, "input 'split' must be positive, but is ", size);
    check_count(extent / size);
    sizes.assign(extent / size, size);
    sizes.insert(sizes.end(), extent % size > 0 ? 1 : 0, extent % size);
  }
  require(std::ranges::all_of(sizes, [&](int64_t size) { return size >= 0 && size <= extent; }) &&
              std::reduce(sizes.begin(), sizes.end()) == extent,
          "cannot split ", extent, " into ", sizes,
          ": the sizes must not be negative, and must add up to the length of the axis");
  return sizes;
}

bool drops_axis(Node node) { return !node.input(1) && !node.flag("keepdims", true); }

void run_split(Node node, Call call) {
  const TensorView x = call.input(0);
  const int64_t axis = axis_of(node, 0);
  const auto row = static_cast<int64_t>(count_bytes(x.dtype, x.shape().subspan(axis + 1)));
  const auto gathered = sdk::allocate<std::byte>(x.bytes());
  std::byte* next = gathered.get();
  std::map<int64_t, Shape> shapes;  // By their sizes.
  TensorList items;
  int64_t start = 0;
  for (const int64_t size : part_sizes(x.dims[axis], operand(call, 1))) {
    sdk::stop_if_cancelled();
    if (!shapes.contains(size)) {
      Shape& shape = shapes[size] = x.copy_shape();
      shape[axis] = size;
      shape.erase(shape.begin() + axis, shape.begin() + axis + (drops_axis(node) ? 1 : 0));
    }
    items.emplace_back(x.dtype, shapes[size], next);
    for (int64_t at = start * row; size > 0 && at < static_cast<int64_t>(x.bytes());
         at += x.dims[axis] * row) {
      next = std::copy_n(static_cast<const std::byte*>(x.data) + at, size * row, next);
    }
    start += size;
  }
  emit_list(node, call, items);
}

Op sequence_kernel(const char* name, sdk::Arity inputs, Types (*infer)(Node, Inputs),
                   void (*run)(Node, Call), const char* attributes = "") {
  return {.name = name,
          .inputs = inputs,
          .attributes = attributes,
          .flags = HXR_OP_DATA_SIZED,
          .infer = infer,
          .run = run};
}

Value construct(Builder builder, const Values& items) {
  return builder.node({.op = "sequence", .inputs = items, .domain = kDomain})[0];
}

/// Returns the items of a sequence, or nothing if they are not known at load.
std::optional<Values> known_items(Value sequence) {
  if (sequence.is_constant() && sequence.type().size() == 0 && is_sequence(sequence.type())) {
    return Values();
  }
  return sequence.producer().is("sequence", kDomain) ? std::optional(sequence.producer().inputs())
                                                     : std::nullopt;
}

bool is_fixed(Value value) { return !value || value.is_constant(); }

int64_t known_position(const Values& items, bool may_be_end, Value given) {
  const sdk::Constant loaded = given ? given.load() : sdk::Constant();
  return position_in(std::ssize(items), may_be_end,
                     given ? std::optional<TensorView>(loaded) : std::nullopt);
}

// Each `fixed_` function lowers its operator at load, or returns null if too little is known.

Value fixed_insert(Node node, Builder builder) {
  std::optional<Values> items = known_items(node.input(0));
  if (!items || !is_fixed(node.input(2))) {
    return {};
  }
  items->insert(items->begin() + known_position(*items, true, node.input(2)), node.input(1));
  return construct(builder, *items);
}

Value fixed_at(Node node, Builder /*builder*/) {
  const std::optional<Values> items = known_items(node.input(0));
  return items && is_fixed(node.input(1)) ? (*items)[known_position(*items, false, node.input(1))]
                                          : Value();
}

Value fixed_length(Node node, Builder builder) {
  const std::optional<Values> items = known_items(node.input(0));
  return items ? builder.scalar(static_cast<double>(items->size()), HXR_I64) : Value();
}

Value fixed_concat(Node node, Builder builder) {
  Values items = known_items(node.input(0)).value_or(Values());
  if (items.empty()) {
    return {};
  }
  const bool stacks = node.flag("new_axis");
  const int64_t axis =
      sdk::normalize_axis(node.integer("axis"), items[0].rank() + (stacks ? 1 : 0));
  for (Value& item : items) {
    item = Term(builder, item).unsqueezed(Shape(stacks ? 1 : 0, axis));
  }
  return builder.op("concat", items, {{"axis", axis}});
}

Value fixed_split(Node node, Builder builder) {
  constexpr int64_t kLongest = 1 << 16;
  const int64_t axis = axis_of(node, 0);
  const int64_t extent = node.input(0).shape()[axis];
  if (extent <= 0 || extent > kLongest || !is_fixed(node.input(1))) {
    return {};
  }
  const sdk::Constant split = node.input(1) ? node.input(1).load() : sdk::Constant();
  const Shape sizes =
      part_sizes(extent, node.input(1) ? std::optional<TensorView>(split) : std::nullopt);
  Values parts =
      builder.node({"split", {node.input(0), builder.ints(sizes)}, {{"axis", axis}}, sizes.size()});
  for (Value& part : parts) {
    part = Term(builder, part).squeezed(Shape(drops_axis(node) ? 1 : 0, axis));
  }
  return construct(builder, parts);
}

/// Adds an operator that `fixed` lowers if it can, and the kernel that runs it otherwise.
void add_operator(Ops& ops, const char* name, Value (*fixed)(Node, Builder), const Op& general) {
  const auto lower = [=, own = general.name](Node node, Builder builder) {
    if (const Value known = fixed(node, builder)) {
      return Values{known};
    }
    sdk::Attributes attributes;
    for (const hxr_attribute* attribute : node.attributes()) {
      attributes.emplace_back(attribute->name, node.integer(attribute->name));
    }
    return builder.node({own, node.inputs(), attributes, 1, kDomain});
  };
  ops.push_back({.name = name,
                 .since = 11,
                 .inputs = general.inputs,
                 .attributes = general.attributes,
                 .lower = lower});
  ops.push_back(general);
}

Values lower_sequence_empty(Node node, Builder builder) {
  return {builder.constant(sequence_type(from_onnx_dtype(node.integer("dtype", 1)), 0).view())};
}

/// For the body of a SequenceMap, whose other inputs may be sequences or tensors.
Values lower_item_or_whole(Node node, Builder builder) {
  return is_sequence(node.input(0).type())
             ? builder.node({"SequenceAt", node.inputs(), {}, 1, kDomain, 11})
             : Values{node.input(0)};
}

Values lower_items_to_map(Node node, Builder builder) {
  return is_sequence(node.input(0).type())
             ? builder.node({"SequenceLength", node.inputs(), {}, 1, kDomain, 11})
             : Values{builder.scalar(0, HXR_I64)};
}

/// An empty optional is the absent value.
bool has_element(Node node) { return node.input(0) && node.input(0).dtype() != HXR_NO_DTYPE; }

Values lower_has_element(Node node, Builder builder) {
  return {builder.scalar(has_element(node), HXR_BOOL)};
}

Values lower_get_element(Node node, Builder /*builder*/) {
  require(has_element(node), "the optional is empty; test it with OptionalHasElement first");
  return node.inputs();
}

}  // namespace

Ops sequence_ops() {
  const sdk::Arity some{1, HXR_UNLIMITED};
  const auto lower_construct = [](Node node, Builder builder) {
    return Values{construct(builder, node.inputs())};
  };
  Ops ops{
      sequence_kernel("sequence", some, infer_sequence<0>, run_construct),
      sequence_kernel("SequenceErase", {1, 2}, infer_sequence<0>, run_erase),
      {.name = "SequenceConstruct", .since = 11, .inputs = some, .lower = lower_construct},
      {.name = "SequenceEmpty",
       .since = 11,
       .inputs = 0,
       .attributes = "dtype",
       .lower = lower_sequence_empty},
      {.name = "item_or_whole", .inputs = 2, .lower = lower_item_or_whole},
      {.name = "items_to_map", .lower = lower_items_to_map},
      {.name = "OptionalHasElement", .since = 15, .inputs = {0, 1}, .lower = lower_has_element},
      {.name = "OptionalGetElement", .since = 15, .inputs = {0, 1}, .lower = lower_get_element},
  };
  add_operator(ops, "SequenceInsert", fixed_insert,
               sequence_kernel("sequence_insert", {2, 3}, infer_sequence<1>, run_insert));
  add_operator(ops, "SequenceAt", fixed_at, sequence_kernel("sequence_at", 2, infer_item, run_at));
  add_operator(ops, "ConcatFromSequence", fixed_concat,
               sequence_kernel("sequence_concat", 1, infer_item, run_concat, "axis new_axis"));
  add_operator(
      ops, "SplitToSequence", fixed_split,
      sequence_kernel("sequence_split", {1, 2}, infer_sequence<0>, run_split, "axis keepdims"));
  add_operator(ops, "SequenceLength", fixed_length,
               {.name = "sequence_length",
                .infer =
                    [](Node, Inputs) {
                      return Types{{HXR_I64, {}}};
                    },
                .run = run_length});
  return ops;
}

}  // namespace hexrun::onnx
