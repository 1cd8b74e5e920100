// Cuts a pass's outputs into tiles whose inputs fit the engine's buffers.
#pragma once

#include "fpga/compiler/task.hpp"

namespace hexrun::fpga {

/// The input cells that some outputs read along one axis, and the window over just those.
struct Cut {
  /// If it `may_skip`, only every nth cell is loaded where no tap reads the others.
  Cut(const WindowAxis& window, int64_t extent, Range outputs, bool may_skip);

  int64_t spacing;  ///< Between the loaded cells. The next four count in these.
  int64_t stride;
  int64_t dilation;
  int64_t length;  ///< With the padding.
  int64_t before;
  int64_t first;  ///< The first loaded cell.
  int64_t count;
};

struct TileSize {
  int64_t rows;
  int64_t columns;
};

/// The one that is expected to take the fewest cycles.
TileSize choose_tile(const Task& task, const Pass& pass);

}  // namespace hexrun::fpga
