#include "gpu/plan/weights.hpp"

#include <cmath>

#include "gpu/plan/limits.hpp"
#include "gpu/plan/storage.hpp"
#include "internal/float16.hpp"

namespace hexrun::gpu {
namespace {

/// A driver finds room for several moderate blocks more easily than for one huge one.
constexpr size_t kMaxBlockBytes = size_t{256} << 20;

template <class From, class To, class Convert = std::identity>
void pack_as(const TensorView& tensor, const Weight& weight, std::byte* packed,
             const Convert& convert = {}) {
  const sdk::View source =
      sdk::View::dense(0, tensor.shape(), sdk::row_major(tensor.rank)).permuted(weight.order);
  const sdk::View target = weight.view(0).permuted(weight.order);
  sdk::LoopNest<2> rows(source.shape, {source.strides, target.strides});
  const auto row = rows.take_innermost();
  sdk::parallel_for(rows.count(), [&](int64_t index, size_t /*worker*/) {
    const auto offsets = rows.offsets(index);
    const From* from = static_cast<const From*>(tensor.data) + offsets[0];
    To* to = reinterpret_cast<To*>(packed) + offsets[1];
    for (int64_t i = 0; i < row.count; ++i) {
      to[i * row.steps[1]] = convert(from[i * row.steps[0]]);
    }
  });
}

/// A finite number stays finite, as it does when a shader stores it.
uint16_t saturate_to_fp16(float value) {
  constexpr float kLargest = 65504;
  return float_to_f16(std::isfinite(value) ? std::clamp(value, -kLargest, kLargest) : value);
}

void clear_padding(const Weight& weight, std::byte* packed) {
  if (weight.padded_shape() != weight.shape) {
    std::fill_n(packed, count_elements(weight.padded_shape()) * element_bytes(weight.storage),
                std::byte{0});
  }
}

/// The tensor may have fewer columns than the weight.
void pack_weight(const TensorView& tensor, const Weight& weight, std::byte* packed) {
  if (weight.storage == STORAGE_F16) {
    pack_as<float, uint16_t>(tensor, weight, packed, saturate_to_fp16);
  } else if (weight.storage == STORAGE_BF16) {
    pack_as<float, uint16_t>(tensor, weight, packed, float_to_bf16);
  } else if (weight.storage == STORAGE_I64) {
    pack_as<int64_t, int64_t>(tensor, weight, packed);
  } else if (weight.storage == STORAGE_I32) {
    pack_as<int32_t, int32_t>(tensor, weight, packed);
  } else if (is_byte_type(tensor.dtype)) {
    pack_as<uint8_t, uint8_t>(tensor, weight, packed);
  } else if (tensor.dtype == HXR_BOOL) {
    pack_as<bool, float>(tensor, weight, packed);
  } else {
    pack_as<float, float>(tensor, weight, packed);
  }
}

}  // namespace

sdk::Axes Weight::padded_shape() const {
  sdk::Axes padded = shape;
  for (const int64_t axis : Dims(order).last(padding == Padding::kMatrices ? 2 : 0)) {
    padded[axis] = (shape[axis] + 3) / 4 * 4;
  }
  return padded;
}

sdk::View Weight::view(size_t buffer) const {
  sdk::View padded = sdk::View::dense(buffer, padded_shape(), order);
  padded.shape = shape;
  return padded;
}

WeightLayout::WeightLayout(size_t max_allocation_bytes)
    : max_block_bytes_(std::min(max_allocation_bytes, kMaxBlockBytes)) {}

const Weight& WeightLayout::add(sdk::Value value, const sdk::Order& order, int storage,
                                Padding padding) {
  if (contains(value)) {
    return at(value);
  }
  Weight weight{value.shape(), order, storage, padding};
  weight.pack = [value, weight](std::byte* packed) {
    clear_padding(weight, packed);
    pack_weight(value.load(), weight, packed);
  };
  indices_[value.id()] = place(weight);
  return at(value);
}

size_t WeightLayout::add_derived(const sdk::Axes& shape, int storage,
                                 std::function<void(std::byte*)> pack) {
  return place({shape, sdk::row_major(shape.size()), storage, Padding::kNone, std::move(pack)});
}

size_t WeightLayout::add_side_by_side(const std::vector<sdk::Value>& matrices, int storage) {
  Weight weight{Shape{matrices.front().shape()[0], 0}, sdk::row_major(2), storage,
                Padding::kMatrices};
  for (const sdk::Value matrix : matrices) {
    weight.shape[1] += matrix.shape()[1];
  }
  weight.pack = [matrices, weight](std::byte* packed) {
    clear_padding(weight, packed);
    for (const sdk::Value matrix : matrices) {
      pack_weight(matrix.load(), weight, packed);
      packed += matrix.shape()[1] * element_bytes(weight.storage);
    }
  };
  return place(weight);
}

size_t WeightLayout::place(Weight weight) {
  // A binding cannot be empty, so an empty tensor takes some room too.
  weight.bytes = aligned(
      std::max<size_t>(count_elements(weight.padded_shape()) * element_bytes(weight.storage), 1));
  if (block_bytes_.empty() || block_bytes_.back() + weight.bytes > max_block_bytes_) {
    block_bytes_.push_back(0);
  }
  weight.block = block_bytes_.size() - 1;
  weight.offset = block_bytes_.back();
  block_bytes_.back() += weight.bytes;
  weights_.push_back(std::move(weight));
  return weights_.size() - 1;
}

}  // namespace hexrun::gpu
