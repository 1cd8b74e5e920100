// The trials of the kernels that language models use: compact weights, and attention.
#include <cstring>

#include "cpu/attention/kernels.hpp"
#include "cpu/compact/kernels.hpp"
#include "cpu/device/trials.hpp"
#include "cpu/runtime/parallel.hpp"
#include "internal/float16.hpp"

namespace hexrun::cpu {
namespace {

/// Multiples of 1/8. Each group of 32 reaches 127/8, so rounding them to int8 is exact.
std::vector<float> eighths(int64_t count) {
  std::vector<float> list(count);
  for (int64_t i = 0; i < count; ++i) {
    list[i] = static_cast<float>(i % kInt8Group == 5 ? -127 : i * 37 % 255 - 127) / 8;
  }
  return list;
}

/// One panel of weights whose products are exact, whatever the table's width is.
std::vector<std::byte> make_panel(const CompactLayout& layout, int64_t first, int64_t width) {
  std::vector<std::byte> panel;
  const auto add_row = [&](hxr_dtype dtype, const auto& value_at) {
    for (int64_t column = first; column < first + width; ++column) {
      const auto value = value_at(column);
      auto bits = std::bit_cast<uint32_t>(value);
      bits = size_of(dtype) == 2 ? encode_float16(dtype, value) : bits;
      std::ranges::copy(std::as_bytes(std::span(&bits, 1)).first(size_of(dtype)),
                        std::back_inserter(panel));
    }
  };
  for (int64_t k = 0; k < layout.k; k += layout.has_codes() ? 32 / layout.bits() : 1) {
    const auto small = [=](int64_t column) { return static_cast<float>((column * 5 + k) % 13); };
    if (!layout.has_codes()) {
      add_row(layout.parameter_type, small);
      continue;
    }
    if (k % layout.block == 0) {
      add_row(layout.parameter_type,
              [=](int64_t column) { return (column + k / 64) % 3 == 0 ? -0.5F : 1; });
    }
    if (k % layout.block == 0 && layout.has_zeros) {
      add_row(layout.parameter_type, small);
    }
    add_row(HXR_U32,
            [=](int64_t column) { return static_cast<uint32_t>((column * 131 + k) * 2654435761); });
  }
  return panel;
}

enum class CompactPart : uint8_t { kFloatGemv, kExpand, kInt8Gemv, kInt8Gemm };

void try_compact(const CompactTable& table, CompactType type, CompactPart part,
                 const TrialCase& trial) {
  constexpr std::array kDtypes{HXR_BF16, HXR_F16, HXR_F32};
  CompactLayout layout{type, 128};
  layout.block = layout.has_codes() ? 64 : 1;
  layout.parameter_type =
      kDtypes[layout.has_codes() ? trial.variant % 3 : static_cast<int>(type) - 2];
  layout.has_zeros = trial.variant % 2 == 1;
  const CompactKernel& kernel = table[type];
  const auto [rows, columns] = trial.extent;
  const int64_t panels = divide_up(columns, table.width);

  std::array<std::vector<std::byte>, kWeightStreams> streams;
  std::vector<std::byte> unpacked(panels * table.width * unpacked_column_bytes(layout));
  std::vector<float> expanded(layout.k * panels * table.width);
  for (int64_t i = 0; i < panels; ++i) {
    const int64_t first = i * table.width;
    const std::vector<std::byte> panel = make_panel(layout, first, table.width);
    std::ranges::copy(panel, std::back_inserter(streams[i % kWeightStreams]));
    if (part == CompactPart::kExpand) {
      kernel.expand(layout, panel.data(), {&expanded[first], panels * table.width});
    } else if (part == CompactPart::kInt8Gemm) {
      kernel.unpack(layout, panel.data(), &unpacked[first * unpacked_column_bytes(layout)]);
    }
  }
  if (part == CompactPart::kExpand) {
    for (int64_t i = 0; i < layout.k * columns; ++i) {
      const int64_t k = i / columns;
      trial.output.data[k % kTrialRows * trial.output.stride + i % columns] +=
          expanded[k * panels * table.width + i % columns];
    }
    return;
  }

  const bool is_int8 = part != CompactPart::kFloatGemv;
  const CompactMethod& method = is_int8 ? kernel.int8 : kernel.floats;
  const int64_t stride = prepared_row_bytes(layout, is_int8);
  const std::vector<float> input = eighths(rows * layout.k + panels * table.width);
  std::vector<std::byte> prepared(rows * stride);
  for (int64_t row = 0; row < rows; ++row) {
    method.prepare(layout, &input[row * layout.k], layout.k - 3, &prepared[row * stride]);
  }
  CompactArgs args{layout,       trial.extent, {prepared.data(), stride}, {unpacked.data()},
                   input.data(), trial.output};
  if (part == CompactPart::kInt8Gemm) {
    return kernel.gemm_int8(args);
  }
  std::ranges::transform(streams, args.b.begin(), [](const auto& one) { return one.data(); });
  method.gemv(args);
}

/// Takes a tile of queries past two blocks of keys. The extent's columns are a head's channels.
/// Each query's result is added to one of the output's rows.
void try_attention(const AttentionKernel& kernel, Range tile, const TrialCase& trial) {
  constexpr int64_t kKeys = 67;
  const int64_t queries = tile.size();
  const int64_t size = trial.extent.columns;
  std::vector<float> data = eighths(2 * kKeys * size + 1);
  std::ranges::transform(data, data.begin(), [](float x) { return x / 16; });
  std::vector<float> scaled(kernel.rows * size);
  std::vector<float> bias(kernel.rows * kernel.keys);
  for (int64_t row = 0; row < queries; ++row) {
    for (int64_t i = 0; i < size; ++i) {
      scaled[kernel.at(row, i, size)] = data[tile.begin + row + i] / 8;
    }
    bias[kernel.at(row, tile.begin + row, kernel.keys)] = -kInfinity;
  }
  std::vector<float> scores(bias.size());
  std::vector<float> peaks(kernel.rows, -kInfinity);
  std::vector<float> totals(kernel.rows);
  std::vector<float> sums(kernel.rows * size);
  for (const int64_t block : {0, 1}) {
    const float* keys = &data[block * kKeys * size];
    kernel.run({queries,
                size,
                size,
                trial.variant % 2 == 0 ? 0.0F : 2.0F,
                scaled.data(),
                block == 0 ? kKeys : 5,
                {keys, size},
                {keys + 1, size},
                block == 0 ? bias.data() : nullptr,
                scores.data(),
                peaks.data(),
                totals.data(),
                sums.data()});
  }
  for (int64_t i = 0; i < queries * size; ++i) {
    const int64_t row = i / size;
    trial.output.data[(tile.begin + row) % kTrialRows * trial.output.stride + i % size] +=
        sums[kernel.at(row, i % size, size)] / totals[row];
  }
}

void try_rotate(const Kernels& kernels, const TrialCase& trial) {
  const int64_t width = round_up(trial.extent.columns, 2);
  const std::vector<float> data = eighths(3 * width);
  kernels.attention->rotate(data.data(), &data[width], &data[2 * width], width,
                            trial.variant % 2 == 1, trial.output.data);
}

}  // namespace

std::vector<Trial> decoder_trials() {
  constexpr std::array kTypeNames{"4-bit", "8-bit", "bf16", "f16", "f32"};
  constexpr std::array kPartNames{"gemv", "expand", "int8 gemv", "int8 gemm"};
  static_assert(kTypeNames.size() == kNumCompactTypes);
  const std::vector<Extent> extents{{1, 1}, {2, 17}, {3, 32}, {4, 43}, {6, 64}, {7, 139}};
  std::vector<Trial> trials;
  for (size_t i = 0; i < kTypeNames.size(); ++i) {
    const auto type = static_cast<CompactType>(i);
    for (size_t part = 0; part < (type <= CompactType::kCodes8 ? 4 : 2); ++part) {
      const auto run = [=](const Kernels& kernels, const TrialCase& trial) {
        try_compact(*kernels.compact, type, static_cast<CompactPart>(part), trial);
      };
      trials.push_back({text(kTypeNames[i], " ", kPartNames[part]), extents, run});
    }
  }
  for (const auto kernel : {&AttentionKernels::many, &AttentionKernels::few}) {
    const auto run = [=](const Kernels& kernels, const TrialCase& trial) {
      const AttentionKernel& own = kernels.attention->*kernel;
      const int64_t queries = 1 + 7 * trial.variant;
      for (int64_t first = 0; first < queries; first += own.rows) {
        try_attention(own, {first, std::min(first + own.rows, queries)}, trial);
      }
    };
    trials.push_back({kernel == &AttentionKernels::many ? "attention of many" : "attention of few",
                      extents, run});
  }
  trials.push_back({"rotate", extents, try_rotate});
  return trials;
}

}  // namespace hexrun::cpu
