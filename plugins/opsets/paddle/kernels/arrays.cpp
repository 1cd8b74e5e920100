// Tensor arrays. An array is a packed list, in which an item has no type until it is written.
#include "hexrun/base/tensor_list.hpp"
#include "hexrun/paddle_conventions.hpp"
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

constexpr int64_t kMaxItems = 1 << 24;

base::TensorList items_of(const TensorView& array) {
  return base::unpack_list(array.elements<const int64_t>());
}

int64_t index_of(const Run& run, int64_t end) {
  require(run.tensor("I").size() == 1, "its index must have one element, but is ", run.tensor("I"));
  const int64_t index = run.integers("I")[0];
  require(index >= 0 && index < end, "the index ", index, " is out of range for an array of ", end);
  return index;
}

Signature infer_write(const Operands& /*in*/) { return {{"Out", {HXR_I64, {kAny}}}}; }

void run_write(const Run& run) {
  std::vector<TensorView> items = items_of(run.tensor("Array"));
  const auto index = static_cast<size_t>(index_of(run, kMaxItems));
  items.resize(std::max(items.size(), index + 1));
  items[index] = run.tensor("X").with_lod(run.tensor("X@lod").elements<const int64_t>());
  const Shape words = base::pack_list(items);
  run.emit("Out", {std::ssize(words)}, words);
}

Signature infer_read(const Operands& in) {
  return {{"Out", Type::of_unknown_rank(from_paddle_dtype(in.integer("@dtype")))},
          {"OutIndex", {HXR_I32, {kAny}}}};
}

void require_item(const Run& run, const TensorView& item) {
  require(item.dtype != HXR_NO_DTYPE, "it reads an item that has not been written");
  require(item.dtype == from_paddle_dtype(run.integer("@dtype")), "an item is ", item,
          ", which is not the type that the model declares");
}

void run_read(const Run& run) {
  const std::vector<TensorView> items = items_of(run.tensor("X"));
  const TensorView& item = items[index_of(run, std::ssize(items))];
  require_item(run, item);
  run.emit("Out", {item.dtype, item.shape(), item.data});
  run.emit_lod("Out", unpack_lod(item.packed_lod()));
}

Signature infer_length(const Operands& /*in*/) { return {{"Out", {HXR_I64, {1}}}}; }

void run_length(const Run& run) {
  run.emit("Out", {1}, Shape{std::ssize(items_of(run.tensor("X")))});
}

void run_to_tensor(const Run& run) {
  const std::vector<TensorView> items = items_of(run.tensor("X"));
  require(!items.empty(), "its array is empty");
  std::ranges::for_each(items, [&](const TensorView& item) { require_item(run, item); });
  const bool stacks = run.flag("use_stack");
  const base::Joined joined(items, run.integer("axis", 0), stacks);
  run.emit("Out", joined.view());
  std::vector<int32_t> extents(joined.extents.begin(), joined.extents.end());
  for (size_t i = 0; stacks && joined.axis < items[0].rank && i < items.size(); ++i) {
    extents[i] = static_cast<int32_t>(items[i].dims[joined.axis]);  // As Paddle has it.
  }
  run.emit("OutIndex", {std::ssize(extents)}, extents);
}

}  // namespace

Ops array_ops() {
  return {
      kernel<infer_write, run_write>("write_to_array"),
      kernel<infer_read, run_read>("read_from_array"),
      kernel<infer_length, run_length>("lod_array_length", 0),
      kernel<infer_read, run_to_tensor>("tensor_array_to_tensor"),
  };
}

}  // namespace hexrun::paddle
