#include "cpu/compact/weights.hpp"

#include <cstring>

#include "common/block_codes.hpp"
#include "cpu/copy/kernels.hpp"
#include "cpu/gemm/packing.hpp"
#include "internal/float16.hpp"

namespace hexrun::cpu {
namespace {

uint32_t bits_of(float number) { return std::bit_cast<uint32_t>(number); }

/// It looks at a chunk at a time, so that the loop is vectorised and still ends early.
template <class Misfit>
bool all_fit(std::span<const float> numbers, const Misfit& misfit) {
  constexpr size_t kChunk = 256;
  uint32_t seen = 0;
  for (; seen == 0 && numbers.size() >= kChunk; numbers = numbers.subspan(kChunk)) {
    for (size_t i = 0; i < kChunk; ++i) {
      seen |= misfit(bits_of(numbers[i]));
    }
  }
  return seen == 0 &&
         std::ranges::none_of(numbers, [&](float number) { return misfit(bits_of(number)) != 0; });
}

/// An f16 has 11 significant bits, is a multiple of 2^-24, and is at most 65,504.
uint32_t f16_misfit(uint32_t bits) {
  const float size = std::bit_cast<float>(bits & 0x7FFFFFFF);
  const bool is_too_fine = (size < 0.5F) & ((size + 0.5F) - 0.5F != size);
  return (bits & 0x1FFF) | static_cast<uint32_t>(is_too_fine | !(size <= 65504));
}

/// Writes `count` numbers, which are `stride` apart and fit the type. A
/// subnormal float becomes 0, for the reason that `flush_subnormals` gives.
void store_as(hxr_dtype type, const float* from, int64_t stride, int64_t count, std::byte* to) {
  const auto store_each = [&](const auto& encode) {
    auto* elements = reinterpret_cast<decltype(encode(0U))*>(to);
    for (int64_t i = 0; i < count; ++i) {
      const uint32_t bits = bits_of(from[i * stride]);
      elements[i] = encode((bits & 0x7F800000) != 0 ? bits : 0);
    }
  };
  if (type == HXR_BF16) {
    store_each([](uint32_t bits) { return static_cast<uint16_t>(bits >> 16); });
  } else if (type == HXR_F16) {
    store_each([](uint32_t bits) { return float_to_f16(std::bit_cast<float>(bits)); });
  } else {
    store_each([](uint32_t bits) { return bits; });
  }
}

hxr_dtype dtype_for(CompactType type) {
  const hxr_dtype narrow = type == CompactType::kBf16 ? HXR_BF16 : HXR_F16;
  return type == CompactType::kF32 ? HXR_F32 : narrow;
}

/// The columns that pad the last panel are zeros.
CompactWeights allocate_weights(Compiler& compiler, const CompactLayout& layout, int64_t columns,
                                Value bias) {
  const int64_t width = compiler.kernels().compact->width;
  const int64_t panels = divide_up(columns, width);
  CompactWeights weights{layout, columns, width, width * layout.column_bytes()};
  for (int64_t i = 0; i < std::min<int64_t>(panels, kWeightStreams); ++i) {
    const int64_t count = divide_up(panels - i, kWeightStreams);
    weights.streams[i] = compiler.allocate_in_stream(i, count * weights.panel_bytes);
  }
  weights.bias = bias ? bias.load().to_vector<float>() : std::vector<float>();
  weights.bias.resize(panels * width);
  if (columns % width != 0) {
    std::memset(weights.panel_at(columns), 0, weights.panel_bytes);
  }
  return weights;
}

std::vector<uint8_t> widen_two_bit_codes(std::span<const uint8_t> codes) {
  std::vector<uint8_t> wide(2 * codes.size());
  for (size_t i = 0; i < wide.size(); ++i) {
    const int pair = codes[i / 2] >> (i % 2 * 4);
    wide[i] = (pair & 3) | (pair & 12) << 2;
  }
  return wide;
}

}  // namespace

CompactType narrowest_type(std::span<const float> numbers) {
  if (all_fit(numbers, [](uint32_t bits) { return bits & 0xFFFF; })) {
    return CompactType::kBf16;
  }
  return all_fit(numbers, [](uint32_t bits) { return f16_misfit(bits); }) ? CompactType::kF16
                                                                          : CompactType::kF32;
}

// Chunks of a fixed size are vectorised, and may be read from an unaligned piece.
std::shared_ptr<const uint16_t> narrow_to_bf16(Value constant) {
  std::shared_ptr<uint16_t> narrow = sdk::allocate<uint16_t>(constant.type().size());
  std::atomic<bool> fits = true;
  constant.scan([&](size_t offset, std::span<const std::byte> piece) {
    std::array<uint32_t, 256> wide{};
    std::array<uint16_t, wide.size()> upper{};
    uint32_t lower = 0;
    for (size_t first = 0; first < piece.size() && lower == 0; first += sizeof wide) {
      const size_t bytes = std::min(sizeof wide, piece.size() - first);
      std::memcpy(wide.data(), &piece[first], bytes);
      for (size_t i = 0; i < wide.size(); ++i) {
        lower |= wide[i] & 0xFFFF;
        upper[i] = wide[i] >> 16;
      }
      std::memcpy(narrow.get() + (offset + first) / sizeof(float), upper.data(), bytes / 2);
    }
    if (lower != 0) {
      fits = false;
    }
    return lower == 0;
  });
  return fits ? narrow : nullptr;
}

// A task takes several panels, so that it reads the matrix in long runs.
CompactWeights pack_floats(Compiler& compiler, const TensorView& matrix, CompactType type,
                           Value bias) {
  constexpr int64_t kPanelsPerTask = 16;
  const int64_t k_size = matrix.dims[0];
  const int64_t columns = matrix.dims[1];
  const int64_t width = compiler.kernels().compact->width;
  const hxr_dtype dtype = dtype_for(type);
  CompactWeights weights = allocate_weights(compiler, {type, k_size}, columns, bias);
  const float* elements = matrix.elements<const float>().data();
  parallel_for_ranges(divide_up(columns, width), kPanelsPerTask, [&](Range part, size_t) {
    std::array<std::byte*, kPanelsPerTask> next{};
    for (int64_t i = 0; i < part.size(); ++i) {
      next[i] = weights.panel_at((part.begin + i) * width);
    }
    for (int64_t k = 0; k < k_size; ++k) {
      for (int64_t i = 0; i < part.size(); ++i) {
        const int64_t first = (part.begin + i) * width;
        store_as(dtype, elements + k * columns + first, 1, std::min(width, columns - first),
                 next[i]);
        next[i] += width * element_bytes(dtype);
      }
    }
  });
  return weights;
}

CompactWeights pack_codes(Compiler& compiler, const base::BlockQuantized& node, Value bias) {
  const base::BlockFormat format = base::BlockFormat::of(node);
  const sdk::Constant given_codes = node.codes().load();
  const sdk::Constant given_scales = node.scales().load();
  const int64_t columns = given_codes.dims[0];
  const int64_t blocks = format.blocks();
  const std::span<const float> scales = given_scales.elements<const float>();

  std::span<const uint8_t> codes = given_codes.elements<const uint8_t>();
  std::vector<uint8_t> widened;
  std::vector<float> zeros =
      node.zeros() ? node.zeros().load().to_vector<float>() : std::vector<float>();
  if (format.bits == 2) {
    codes = widened = widen_two_bit_codes(codes);
    zeros.resize(scales.size(), static_cast<float>(format.default_zero()));
  }

  CompactLayout layout{.type = format.bits == 8 ? CompactType::kCodes8 : CompactType::kCodes4,
                       .k = blocks * format.block,
                       .block = format.block};
  const auto usual_zero = static_cast<float>(1 << (layout.bits() - 1));
  layout.has_zeros = std::ranges::any_of(zeros, [&](float zero) { return zero != usual_zero; });
  const CompactType type = narrowest_type(scales);
  const bool zeros_fit =
      !layout.has_zeros || narrowest_type(zeros) == type ||
      all_fit(zeros, [](uint32_t bits) { return (bits & 0xFFFF) | f16_misfit(bits); });
  layout.parameter_type = zeros_fit ? dtype_for(type) : HXR_F32;

  CompactWeights weights = allocate_weights(compiler, layout, columns, bias);
  const int64_t width = compiler.kernels().compact->width;
  const int64_t words = format.block * layout.bits() / 32;
  const auto transpose = compiler.kernels().copy->transpose_x32;
  const auto pack_panel = [&](int64_t first, uint32_t* transposed) {
    const int64_t count = std::min(width, columns - first);
    transpose({blocks * words, count}, {&codes[first * blocks * words * 4], blocks * words},
              {transposed, width});
    std::byte* to = weights.panel_at(first);
    for (int64_t block = 0; block < blocks; ++block) {
      store_as(layout.parameter_type, &scales[first * blocks + block], blocks, count, to);
      to += width * layout.parameter_bytes();
      if (layout.has_zeros) {
        store_as(layout.parameter_type, &zeros[first * blocks + block], blocks, count, to);
        to += width * layout.parameter_bytes();
      }
      std::memcpy(to, transposed + block * words * width, words * width * 4);
      to += words * width * 4;
    }
  };
  const int64_t panels_per_task = 4 * kTaskElements / (width * blocks * words);
  parallel_for_ranges(divide_up(columns, width), panels_per_task, [&](Range part, size_t) {
    std::vector<uint32_t> transposed(blocks * words * width);
    for (int64_t panel = part.begin; panel < part.end; ++panel) {
      pack_panel(panel * width, transposed.data());
    }
  });
  return weights;
}

}  // namespace hexrun::cpu
