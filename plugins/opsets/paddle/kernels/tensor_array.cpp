// Tensor arrays. An array is a packed list, in which an item has no type until it is written.
#include "common/joining.hpp"
#include "common/paddle_conventions.hpp"
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

constexpr int64_t kMaxItems = 1 << 24;

base::PackedList list_in(const TensorView& array) {
  return base::PackedList(array.elements<const int64_t>());
}

int64_t index_of(const Run& run, int64_t end) {
  require(run.tensor("I").size() == 1, "the index must have one element, but is ", run.tensor("I"));
  const int64_t index = run.integers("I")[0];
  require(index >= 0 && index < end, "the index ", index, " is out of range for an array of ", end);
  return index;
}

Signature infer_write(const Operands& /*in*/) { return {{"Out", {HXR_I64, {kAny}}}}; }

void run_write(const Run& run) {
  const base::PackedList list = list_in(run.tensor("Array"));
  const int64_t index = index_of(run, kMaxItems);
  const int64_t position = std::min(index, list.size());
  base::TensorList written(index - position);
  written.push_back(run.tensor("X").with_lod(run.tensor("X@lod").elements<const int64_t>()));
  run.emit_with("Out", [&](sdk::Call call, size_t output) {
    list.splice(position, index < list.size() ? 1 : 0, written, call, output,
                [](int64_t words) { return std::pair(HXR_I64, Shape{words}); });
  });
}

Signature infer_read(const Operands& in) {
  return {{"Out", Type::of_unknown_rank(from_paddle_dtype(in.integer("@dtype")))},
          {"OutIndex", {HXR_I32, {kAny}}}};
}

void require_item(const Run& run, const TensorView& item) {
  require(item.dtype != HXR_NO_DTYPE, "the array's item has not been written");
  require(item.dtype == from_paddle_dtype(run.integer("@dtype")), "the model declares items of ",
          name_of(from_paddle_dtype(run.integer("@dtype"))), ", but the array holds ", item);
}

void run_read(const Run& run) {
  const base::PackedList list = list_in(run.tensor("X"));
  const TensorView item = list[index_of(run, list.size())];
  require_item(run, item);
  run.emit("Out", {item.dtype, item.shape(), item.data});
  run.emit_lod("Out", unpack_lod(item.packed_lod()));
}

Signature infer_length(const Operands& /*in*/) { return {{"Out", {HXR_I64, {1}}}}; }

void run_length(const Run& run) { run.emit("Out", {1}, Shape{list_in(run.tensor("X")).size()}); }

void run_to_tensor(const Run& run) {
  const base::TensorList items = list_in(run.tensor("X")).items();
  require(!items.empty(), "the array is empty, and needs at least one item");
  std::ranges::for_each(items, [&](const TensorView& item) { require_item(run, item); });
  const bool stacks = run.flag("use_stack");
  const base::ListConcat joined(items, run.integer("axis", 0), stacks);
  run.emit_with("Out", [&](sdk::Call call, size_t output) { joined.write(call, output); });
  std::vector<int32_t> extents(joined.extents.begin(), joined.extents.end());
  for (size_t i = 0; stacks && joined.axis < items[0].rank && i < items.size(); ++i) {
    extents[i] = static_cast<int32_t>(items[i].dims[joined.axis]);  // As Paddle has it.
  }
  run.emit("OutIndex", {std::ssize(extents)}, extents);
}

}  // namespace

Ops tensor_array_kernels() {
  return {
      kernel<infer_write, run_write>("write_to_array"),
      kernel<infer_read, run_read>("read_from_array"),
      kernel<infer_length, run_length>("lod_array_length", 0),
      kernel<infer_read, run_to_tensor>("tensor_array_to_tensor"),
  };
}

}  // namespace hexrun::paddle
