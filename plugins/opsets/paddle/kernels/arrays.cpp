// Tensor arrays. An array is one list of int64, so control flow carries it like any tensor. For
// each item it has the type, the rank, the extents, the packed offsets after their length, and the
// elements. An item that has not been written has the type 0.
#include <numeric>
#include <utility>

#include "hexrun/paddle_conventions.hpp"
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

constexpr int64_t kMaxItems = 1 << 24;

int64_t words_for(const TensorView& tensor) { return static_cast<int64_t>(tensor.bytes() + 7) / 8; }

/// The items point into the array.
std::vector<TensorView> items_of(const TensorView& array) {
  Dims words = array.elements<const int64_t>();
  const auto take = [&](int64_t count) {
    require(count >= 0 && count <= std::ssize(words), "its input is not a tensor array");
    return std::exchange(words, words.subspan(count)).first(count);
  };
  std::vector<TensorView> items;
  while (!words.empty()) {
    const auto dtype = static_cast<hxr_dtype>(take(1)[0]);
    TensorView item(dtype, take(take(1)[0]));
    item = item.with_lod(take(take(1)[0]));
    item.data = const_cast<int64_t*>(take(words_for(item)).data());
    items.push_back(item);
  }
  return items;
}

void append_item(Shape& words, const TensorView& item) {
  words.push_back(item.dtype);
  for (const Dims list : {item.shape(), item.packed_lod()}) {
    words.push_back(std::ssize(list));
    words.insert(words.end(), list.begin(), list.end());
  }
  const size_t start = words.size();
  words.resize(start + words_for(item));
  std::copy_n(static_cast<const std::byte*>(item.data), item.bytes(),
              reinterpret_cast<std::byte*>(words.data() + start));
}

int64_t index_of(const Run& run, int64_t end) {
  require(run.tensor("I").size() == 1, "its index must have one element, but is ", run.tensor("I"));
  const int64_t index = run.tensor("I").to_vector<int64_t>()[0];
  require(index >= 0 && index < end, "the index ", index, " is out of range for an array of ", end);
  return index;
}

Signature infer_write(const Operands& /*in*/) { return {{"Out", {HXR_I64, {kAny}}}}; }

void run_write(const Run& run) {
  std::vector<TensorView> items = items_of(run.tensor("Array"));
  const auto index = static_cast<size_t>(index_of(run, kMaxItems));
  items.resize(std::max(items.size(), index + 1));
  items[index] = run.tensor("X").with_lod(run.tensor("X@lod").elements<const int64_t>());
  Shape words;
  for (const TensorView& item : items) {
    append_item(words, item);
  }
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
  const bool stacks = run.flag("use_stack");
  const int64_t axis =
      sdk::normalize_axis(run.integer("axis", 0), items[0].rank + (stacks ? 1 : 0));
  Shape shape;
  std::vector<int32_t> extents;
  for (const TensorView& item : items) {
    require_item(run, item);
    Shape rest = item.copy_shape();
    require(item.rank == items[0].rank, "it cannot join ", items[0], " and ", item);
    rest.insert(rest.begin() + axis, stacks ? 1 : 0, 1);
    extents.push_back(static_cast<int32_t>(std::exchange(rest[axis], 0)));
    require(shape.empty() || shape == rest, "it cannot join ", items[0], " and ", item);
    shape = rest;
  }
  shape[axis] = std::reduce(extents.begin(), extents.end(), int64_t{0});
  std::vector<std::byte> bytes;
  const int64_t blocks = count_elements(Dims(shape).first(axis));
  for (int64_t block = 0; block < blocks; ++block) {
    for (const TensorView& item : items) {
      const size_t size = item.bytes() / blocks;
      const auto* first = static_cast<const std::byte*>(item.data) + block * size;
      bytes.insert(bytes.end(), first, first + size);
    }
  }
  run.emit("Out", {items[0].dtype, shape, bytes.data()});
  for (size_t i = 0; stacks && axis < items[0].rank && i < items.size(); ++i) {
    extents[i] = static_cast<int32_t>(items[i].dims[axis]);  // As Paddle has it.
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
