// The tiling, below, at and above each limit of the engine's buffers, and the buffers' rings.
#include "fpga/compiler/tiling.hpp"

#include <gtest/gtest.h>

#include <set>

#include "fpga/compiler/ring_allocator.hpp"

namespace hexrun::fpga {
namespace {

/// A layer with no padding, and with one block of outputs.
struct TiledLayer {
  TileSize tile() const {
    const Sweep sweep{{y, rows}, {x, columns}, 0, {{.inputs = {0, input_blocks}}}};
    const Grid input{1, y.index(rows - 1, y.size - 1) + 1, x.index(columns - 1, x.size - 1) + 1};
    return choose_tile(sweep, {.input = input, .has_residual = has_residual});
  }

  int64_t rows = 1;
  int64_t columns = 1;
  WindowAxis y;
  WindowAxis x;
  int64_t input_blocks = 1;
  bool has_residual = false;
};

/// Returns the indices that some outputs read, by trying every tap.
std::set<int64_t> indices_read(const WindowAxis& axis, Range outputs) {
  std::set<int64_t> indices;
  for (int64_t output = outputs.begin; output < outputs.end; ++output) {
    for (int64_t tap = 0; tap < axis.size; ++tap) {
      indices.insert(output * axis.stride + tap * axis.dilation - axis.before);
    }
  }
  return indices;
}

/// Counts the least that the tile can take of each buffer, and checks that against the engine.
void expect_fits(const TiledLayer& layer) {
  const TileSize tile = layer.tile();
  SCOPED_TRACE(text(layer.rows, " x ", layer.columns, " outputs of ", layer.input_blocks,
                    " blocks, in tiles of ", tile.rows, " x ", tile.columns));
  ASSERT_TRUE(tile.rows >= 1 && tile.rows <= layer.rows);
  ASSERT_TRUE(tile.columns >= 1 && tile.columns <= layer.columns);
  const int64_t rows = std::ssize(indices_read(layer.y, {0, tile.rows}));
  const int64_t columns = *indices_read(layer.x, {0, tile.columns}).rbegin() + 1;
  const int64_t pixels = tile.rows * tile.columns;
  EXPECT_LE(rows * columns * layer.input_blocks, hxr::kActivationLines);
  EXPECT_LE(pixels * layer.y.size * layer.x.size * layer.input_blocks, kMaxStepsPerCommand);
  EXPECT_LE(pixels, layer.has_residual ? hxr::kResidualLines / 2 : hxr::kActivationLines);
}

void expect_taps_find_their_inputs(const WindowAxis& axis, int64_t size, Range outputs,
                                   bool may_skip) {
  const TileWithHalo tile(axis, size, outputs, may_skip);
  for (int64_t output = outputs.begin; output < outputs.end; ++output) {
    for (int64_t tap = 0; tap < axis.size; ++tap) {
      const int64_t wanted = output * axis.stride + tap * axis.dilation - axis.before;
      const int64_t at =
          (output - outputs.begin) * tile.stride + tap * tile.dilation - tile.pad_begin;
      ASSERT_EQ(at >= 0 && at < tile.count, wanted >= 0 && wanted < size);
      ASSERT_EQ(tile.first + at * tile.spacing, wanted);
    }
  }
}

TEST(Halo, OfAThreeTapWindowIsOneInputOnEachSide) {
  const WindowAxis axis{.size = 3, .before = 1, .after = 1};
  const auto loaded = [&](Range outputs) {
    const TileWithHalo tile(axis, 12, outputs, false);
    return std::array{tile.pad_begin, tile.first, tile.count, tile.length};
  };
  using Expected = std::array<int64_t, 4>;
  EXPECT_EQ(loaded({0, 4}), (Expected{1, 0, 5, 6}));
  EXPECT_EQ(loaded({4, 8}), (Expected{0, 3, 6, 6}));
  EXPECT_EQ(loaded({8, 12}), (Expected{0, 7, 5, 6}));
}

TEST(Halo, SkipsRowsThatNoTapReads) {
  const WindowAxis strided{.size = 1, .stride = 2};
  EXPECT_EQ(TileWithHalo(strided, 20, {0, 10}, true).count, 10);
  EXPECT_EQ(TileWithHalo(strided, 20, {0, 10}, false).count, 19);
  EXPECT_EQ(TileWithHalo({.size = 3, .dilation = 7}, 20, {2, 3}, true).count, 3);
}

TEST(Halo, GivesEveryTapItsInputOrPadding) {
  for (int64_t code = 0; code < 3 * 4 * 4 * 6; ++code) {
    const WindowAxis axis{1 + code % 3, 1 + code / 3 % 4, 1 + code / 12 % 4, code / 48};
    SCOPED_TRACE(code);
    for (const Range outputs : {Range{0, 1}, Range{0, 4}, Range{2, 5}, Range{3, 4}}) {
      expect_taps_find_their_inputs(axis, 9, outputs, true);
      expect_taps_find_their_inputs(axis, 9, outputs, false);
    }
  }
}

TEST(Tiling, ASmallLayerIsOneTile) {
  const TileSize tile = TiledLayer{.rows = 3, .columns = 3, .y = {3}, .x = {3}}.tile();
  EXPECT_EQ(tile.rows, 3);
  EXPECT_EQ(tile.columns, 3);
}

TEST(Tiling, KeepsWithinTheActivationBuffer) {
  for (const int64_t limit : {hxr::kActivationLines / 2, hxr::kActivationLines}) {
    for (const int64_t excess : {-1, 0, 1}) {
      expect_fits({.columns = limit + excess});
      expect_fits({.rows = limit + excess});
      expect_fits({.columns = limit / 64 + excess, .input_blocks = 64});
      expect_fits({.rows = 62, .columns = limit / 64 - 2 + excess, .y = {3}, .x = {3}});
      expect_fits({.rows = 9, .columns = limit / 2 + excess, .y = {3, 2}, .x = {3, 2}});
    }
  }
}

TEST(Tiling, AWindowThatFillsTheBufferLeavesRoomForOnePixel) {
  for (const int64_t spare : {0, 1, 2}) {
    const TiledLayer layer{.columns = 6,
                           .x = {.size = 2, .dilation = hxr::kActivationLines - 1 - spare}};
    expect_fits(layer);
    EXPECT_EQ(layer.tile().columns, 1 + spare);
  }
}

// A wide halo makes every further tile costly, so in the next two tests the limit alone cuts.
TEST(Tiling, ATileWithAResidualTakesAtMostHalfOfItsBuffer) {
  constexpr int64_t kLimit = hxr::kResidualLines / 2;
  const auto columns_of_tile = [](int64_t columns, bool has_residual) {
    const WindowAxis wide{.size = 2, .dilation = 3000};
    return TiledLayer{.columns = columns, .x = wide, .has_residual = has_residual}.tile().columns;
  };
  EXPECT_EQ(columns_of_tile(kLimit - 1, true), kLimit - 1);
  EXPECT_EQ(columns_of_tile(kLimit, true), kLimit);
  EXPECT_EQ(columns_of_tile(kLimit + 1, true), kLimit / 2 + 1);
  EXPECT_EQ(columns_of_tile(kLimit + 1, false), kLimit + 1);
}

TEST(Tiling, ACommandHasALimitedCountOfSteps) {
  const WindowAxis wide{.size = 512, .dilation = 8};
  const int64_t limit = kMaxStepsPerCommand / wide.size;
  const auto columns_of_tile = [&](int64_t columns) {
    return TiledLayer{.columns = columns, .x = wide}.tile().columns;
  };
  EXPECT_EQ(columns_of_tile(limit - 1), limit - 1);
  EXPECT_EQ(columns_of_tile(limit), limit);
  EXPECT_EQ(columns_of_tile(limit + 1), limit / 2 + 1);
}

TEST(Tiling, ALargeLayerIsDoubleBuffered) {
  const TileSize tile =
      TiledLayer{.rows = 112, .columns = 112, .y = {3}, .x = {3}, .input_blocks = 4}.tile();
  EXPECT_LE((tile.rows + 2) * (tile.columns + 2) * 4, hxr::kActivationLines / 2);
}

TEST(Ring, EvictsARegionOnlyWhenItIsOverwritten) {
  for (const int64_t size : {5, 6, 7}) {
    RingAllocator ring(10);
    ring.take(4, /*key=*/1).free_after = 3;
    EXPECT_EQ(ring.take(size, /*key=*/2).start, 4);
    EXPECT_EQ(ring.find(1) != nullptr, size <= 6);
    EXPECT_EQ(ring.convs_to_await(), size <= 6 ? 0 : 3);
  }
}

TEST(Ring, WrapsAddressesInBothDirections) {
  const RingAllocator ring(10);
  EXPECT_EQ(ring.address(9), 9);
  EXPECT_EQ(ring.address(10), 0);
  EXPECT_EQ(ring.address(-1), 9);
}

}  // namespace
}  // namespace hexrun::fpga
