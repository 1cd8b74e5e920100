// The operands of products whose elements are narrower than a float.
//
// Neighbouring channels share a word of 32 bits, which goes a float's way through packing and
// tiling. Only the micro-kernel's arithmetic differs.
#pragma once

#include "cpu/compute/blocks.hpp"
#include "cpu/compute/packing.hpp"

namespace hexrun::cpu {

/// Weights as [output][tap][channel], with zeros after each tap's channels.
template <class Element>
struct GatheredWeights {
  /// `read(output)(offset)` gives the weight at that offset of what `from` describes.
  template <class Read>
  GatheredWeights(const WeightSource& from, int64_t channel_multiple, const Read& read)
      : outputs(from.groups * from.layout.columns),
        channels(divide_up(from.layout.depth, channel_multiple) * channel_multiple),
        elements(outputs * from.layout.tap_offsets.size() * channels) {
    sdk::parallel_for(outputs, [&](int64_t output, size_t) {
      const int64_t depth = from.layout.depth;
      const int64_t step = from.layout.depth_stride;
      const int64_t first = output / from.layout.columns * from.group_stride +
                            output % from.layout.columns * from.layout.column_stride;
      Element* to = of(output).data();
      const auto reader = read(output);
      for (const int64_t tap : from.layout.tap_offsets) {
        for (int64_t i = 0; i < depth; ++i) {
          to[i] = reader(first + tap + i * step);
        }
        to += channels;
      }
    });
  }

  std::span<Element> of(int64_t output) {
    const size_t each = elements.size() / outputs;
    return std::span(elements).subspan(output * each, each);
  }

  int64_t outputs;
  int64_t channels;
  std::vector<Element> elements;
};

/// `source` again, with these gathered weights in place of its own. Each tap has `depth` words.
WeightSource in_words(WeightSource source, Word word, const void* gathered, int64_t depth);

/// Adds a step that turns `source` into words along the last axis of `order`, which is padded to a
/// multiple of `together` words. It calls `convert(frame, extent, from, to)`.
template <class From, class To, class Convert>
View add_word_step(Planner& planner, const char* name, const View& source, const Order& order,
                   int64_t together, const std::vector<View>& others, Convert convert) {
  constexpr int64_t kPerWord = sizeof(float) / sizeof(To);
  Axes shape = source.shape;
  shape[order.back()] = divide_up(shape[order.back()], kPerWord * together) * together;
  const View words = planner.temporary(shape, order);
  View elements = words;
  elements.shape = source.shape;
  std::ranges::for_each(elements.strides, [](int64_t& stride) { stride *= kPerWord; });
  elements.strides[order.back()] = 1;

  const auto kernel = [convert](const Block<2>& block) {
    const RowsOf<From> from = block.rows<From>(0);
    const RowsOf<To> to = block.rows<To>(1);
    if (block.across[0] == 1 && block.across[1] == 1) {
      convert(block.frame, block.extent, from, to);
      return;
    }
    // With a single channel, the block's columns are pixels.
    for (int64_t row = 0; row < block.extent.rows; ++row) {
      convert(block.frame, {block.extent.columns, 1},
              {from.data + row * from.stride, block.across[0]},
              {to.data + row * to.stride, block.across[1]});
    }
  };
  planner.row_step(name, {source, words}, block_pass<2>({source, elements}, kernel), others);
  planner.detach_step();
  return words;
}

/// Whether the session asks for fp16, and this product is large enough to repay the conversion.
bool suits_halves(const Compiler& compiler, const WeightSource& source);

/// `storage` receives what the result points to.
WeightSource in_halves(const Kernels& kernels, const WeightSource& source,
                       std::vector<uint16_t>& storage);

View add_halving_step(Planner& planner, const View& source, const Order& order);

}  // namespace hexrun::cpu
