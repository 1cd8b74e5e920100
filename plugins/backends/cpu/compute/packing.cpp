#include "cpu/compute/packing.hpp"

#include <cmath>
#include <limits>
#include <numeric>
#include <span>

#include "cpu/compute/deep_products.hpp"
#include "cpu/pace.hpp"

namespace hexrun::cpu {
namespace {

/// Puts a panel in the order that `QuadKernels::together` describes.
void interleave_rows(float* panel, Extent extent, int64_t together) {
  std::vector<float> rows(together * extent.columns);
  for (int64_t row = 0; row < extent.rows; row += together, panel += rows.size()) {
    std::copy_n(panel, rows.size(), rows.begin());
    for (int64_t k = 0; k < together; ++k) {
      for (int64_t column = 0; column < extent.columns; ++column) {
        panel[column * together + k] = rows[k * extent.columns + column];
      }
    }
  }
}

}  // namespace

void zero_subnormals(std::span<float> numbers) {
  for (float& number : numbers) {
    number = std::abs(number) < std::numeric_limits<float>::min() ? 0 : number;
  }
}

WeightSource filter_source(Dims shape, int64_t groups) {
  const int64_t taps = count_elements(shape.subspan(2));
  MatrixLayout layout{.tap_offsets = Shape(taps),
                      .depth = shape[1],
                      .depth_stride = taps,
                      .columns = shape[0] / groups,
                      .column_stride = taps * shape[1]};
  std::iota(layout.tap_offsets.begin(), layout.tap_offsets.end(), 0);
  return {nullptr, nullptr, layout, groups, count_elements(shape) / groups};
}

WeightSource matrix_source(Dims shape) {
  const MatrixLayout layout{
      .depth = shape[0], .depth_stride = shape[1], .columns = shape[1], .column_stride = 1};
  return {nullptr, nullptr, layout};
}

int64_t padded_columns(const Kernels& kernels, int64_t columns) {
  return divide_up(columns, kernels.lanes) * kernels.lanes;
}

int64_t num_panels(const Kernels& kernels, int64_t columns) {
  return divide_up(columns, kernels.panel_width);
}

void pack_panel(const Kernels& kernels, const MatrixLayout& layout, int64_t panel,
                const float* matrix, float* packed) {
  const int64_t first = panel * kernels.panel_width;
  const int64_t columns = std::min(kernels.panel_width, layout.columns - first);
  const int64_t width = padded_columns(kernels, columns);
  float* to = packed + first * layout.rows();
  if (columns < width) {
    std::fill_n(to, width * layout.rows(), 0.0F);
  }
  for (const int64_t tap : layout.tap_offsets) {
    const float* from = matrix + tap + first * layout.column_stride;
    if (layout.column_stride == 1) {
      kernels.unary({}, {layout.depth, columns}, {from, layout.depth_stride}, {to, width});
    } else if (layout.depth_stride == 1) {
      kernels.transpose({layout.depth, columns}, {from, layout.column_stride}, {to, width});
    } else {
      for (int64_t k = 0; k < layout.depth; ++k) {
        for (int64_t column = 0; column < columns; ++column) {
          to[k * width + column] = from[k * layout.depth_stride + column * layout.column_stride];
        }
      }
    }
    to += layout.depth * width;
    pace(layout.depth * width);
  }
}

void pack_matrix(const Kernels& kernels, const MatrixLayout& layout, const float* matrix,
                 float* packed) {
  for (int64_t panel = 0; panel < num_panels(kernels, layout.columns); ++panel) {
    pack_panel(kernels, layout, panel, matrix, packed);
  }
}

void multiply(const Kernels& kernels, Extent extent, ConstRows input, const Panels& panels,
              Rows output) {
  Lookahead ahead = no_lookahead(input.data);
  multiply_block(kernels, Word::kFloat,
                 {.input = input,
                  .depth = panels.depth,
                  .weights = panels.weights,
                  .panel_stride = panels.depth * kernels.panel_width,
                  .terms = {panels.bias},
                  .extent = extent,
                  .output = output},
                 ahead);
}

Lookahead look_ahead(const Kernels& kernels, Extent extent, int64_t depth, const float* first,
                     int64_t floats) {
  constexpr int64_t kCacheLine = 64;
  const int64_t chances = divide_up(extent.rows, kernels.tile_rows) *
                          num_panels(kernels, extent.columns) * (depth / kGemmUnroll);
  const int64_t step =
      divide_up(floats * static_cast<int64_t>(sizeof(float)), std::max<int64_t>(chances, 1));
  return {reinterpret_cast<const char*>(first), std::min(step, kCacheLine)};
}

PackedWeights pack_for_gemm(Compiler& compiler, const WeightSource& source) {
  const Kernels& kernels = compiler.kernels();
  const MatrixLayout& layout = source.layout;
  const int64_t width = padded_columns(kernels, layout.columns);
  const int64_t panels = num_panels(kernels, layout.columns);
  PackedWeights packed{compiler.allocate(source.groups * layout.rows() * width),
                       std::vector<float>(source.groups * width), source.word};
  sdk::parallel_for(source.groups * panels, [&](int64_t task, size_t) {
    const int64_t group = task / panels;
    const int64_t first = task % panels * kernels.panel_width;
    float* matrix = packed.weights.get() + group * layout.rows() * width;
    pack_panel(kernels, layout, task % panels, source.weights + group * source.group_stride,
               matrix);
    float* panel = matrix + first * layout.rows();
    const Extent extent{layout.rows(), std::min(kernels.panel_width, width - first)};
    if (source.word == Word::kFloat) {
      zero_subnormals({panel, panel + extent.rows * extent.columns});
    } else if (source.word == Word::kQuad && kernels.quads.together > 1) {
      interleave_rows(panel, extent, kernels.quads.together);
    }
  });
  const auto pad = [&](const auto* list, auto& padded) {
    for (int64_t group = 0; list != nullptr && group < source.groups; ++group) {
      padded.resize(source.groups * width);
      std::copy_n(list + group * layout.columns, layout.columns, padded.data() + group * width);
    }
  };
  pad(source.bias, packed.bias);
  pad(source.scales, packed.scales);
  pad(source.totals, packed.totals);
  zero_subnormals(packed.bias);
  return packed;
}

PackedWeights pack_for_window(Compiler& compiler, const WeightSource& source) {
  const int64_t channels = source.groups;
  PackedWeights packed{compiler.allocate(source.layout.tap_offsets.size() * channels),
                       std::vector<float>(channels)};
  float* to = packed.weights.get();
  for (const int64_t tap : source.layout.tap_offsets) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      *to++ = source.weights[channel * source.group_stride + tap];
    }
  }
  if (source.bias != nullptr) {
    std::copy_n(source.bias, channels, packed.bias.begin());
  }
  zero_subnormals({packed.weights.get(), to});
  zero_subnormals(packed.bias);
  return packed;
}

}  // namespace hexrun::cpu
