#include "cpu/compute/words.hpp"

namespace hexrun::cpu {

WeightSource in_words(WeightSource source, Word word, const void* gathered, int64_t depth) {
  MatrixLayout& layout = source.layout;
  for (int64_t tap = 0; tap < std::ssize(layout.tap_offsets); ++tap) {
    layout.tap_offsets[tap] = tap * depth;
  }
  layout.depth = depth;
  layout.depth_stride = 1;
  layout.column_stride = layout.rows();
  source.weights = static_cast<const float*>(gathered);
  source.group_stride = layout.columns * layout.rows();
  source.word = word;
  return source;
}

// An odd channel would share its word with whatever was in memory, which may be a NaN.
bool suits_halves(const Compiler& compiler, const WeightSource& source) {
  constexpr int64_t kLeastDepth = 32;
  constexpr int64_t kLeastColumns = 16;
  return compiler.uses_halves() && source.layout.depth % 2 == 0 &&
         source.layout.rows() >= kLeastDepth && source.layout.columns >= kLeastColumns;
}

WeightSource in_halves(const Kernels& kernels, const WeightSource& source,
                       std::vector<uint16_t>& storage) {
  const GatheredWeights<float> gathered(source, 2, [&](int64_t) {
    return [weights = source.weights](int64_t offset) { return weights[offset]; };
  });
  storage.resize(gathered.elements.size());
  kernels.halves.convert({1, std::ssize(storage)}, {gathered.elements.data()}, {storage.data()});
  return in_words(source, Word::kHalves, storage.data(), gathered.channels / 2);
}

View add_halving_step(Planner& planner, const View& source, const Order& order) {
  return add_word_step<float, uint16_t>(planner, "halve", source, order, 1, {},
                                        [convert = planner.kernels().halves.convert](
                                            const Frame&, Extent extent, Rows from,
                                            RowsOf<uint16_t> to) { convert(extent, from, to); });
}

}  // namespace hexrun::cpu
