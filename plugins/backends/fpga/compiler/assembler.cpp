// Convs run in order, and each waits for its loads. So once one starts, all that earlier tasks read
// has been read, and it may overwrite their buffers with no further wait.
#include "fpga/compiler/assembler.hpp"

#include <map>
#include <utility>

#include "fpga/compiler/ring.hpp"
#include "fpga/compiler/tiling.hpp"
#include "fpga/driver/encoding.hpp"

namespace hexrun::fpga {
namespace {

struct Tile {
  int64_t image;
  Range rows;
  Range columns;
};

/// Cuts a range into pieces of a size.
std::vector<Range> pieces(int64_t count, int64_t size) {
  std::vector<Range> all;
  for (int64_t begin = 0; begin < count; begin += size) {
    all.push_back({begin, std::min(begin + size, count)});
  }
  return all;
}

/// Rows that lie end to end are one, which makes longer bursts.
hxr::Load merged(hxr::Load load) {
  if (load.rows == 1 || load.row_stride == load.lines) {
    load.lines *= std::exchange(load.rows, 1);
    load.row_stride = 0;
  }
  return load;
}

/// The bias takes the input's zero off each term. For raw sums the host does, since each sample may
/// have its own.
hxr::Channel channel_of(const Task& task, const Pass& pass, int64_t channel) {
  if (channel >= task.output_layout.channels || !task.requantization) {
    return {};
  }
  hxr::Channel constants =
      *task.requantization->channel(task.scale_of(channel), task.bias_of(channel));
  constants.bias = -task.zeros_in(pass, channel) * task.input_quantization->zero;
  return constants;
}

/// The fields that are the same for all of a pass's tiles and blocks in one image.
hxr::Conv conv_of(const Task& task, const Pass& pass, int64_t image) {
  const int64_t lines = task.lines_per_position();
  hxr::Conv conv{.mode = task.mode,
                 .raw = task.requantization ? 0 : 1,
                 .pad = task.mode == hxr::kModeMax ? INT8_MIN : task.input_of(image).zero,
                 .taps_y = pass.y.window.size,
                 .taps_x = pass.x.window.size,
                 .row_stride = task.output_grid.width * pass.y.spacing * lines,
                 .pixel_stride = pass.x.spacing * lines};
  if (task.requantization) {
    conv.residual_scale = *task.requantization->residual_scale();
    conv.least = task.requantization->output.quantize(task.layer->bounds.least);
    conv.greatest = task.requantization->output.quantize(task.layer->bounds.greatest);
  }
  return conv;
}

class Assembler {
 public:
  Assembler(const sdk::ArenaPlanner& arena, size_t offset, size_t tasks)
      : arena_(arena),
        first_line_(static_cast<int64_t>(offset) / kLineBytes),
        lines_(divide_up(static_cast<int64_t>(tasks), kBurstLines) * kBurstLines) {}

  void add(const Task& task) {
    for (const Pass& pass : task.passes) {
      if (pass.y.count > 0 && pass.x.count > 0) {
        add_pass(task, pass);
      }
    }
    const hxr::Stamp stamp{first_line_ + std::ssize(ends_)};
    commands_.push_back(encode<Command>(hxr::Header{.opcode = hxr::kOpStamp}, stamp));
    ends_.push_back(++convs_);
  }

  Image finish() {
    commands_.push_back(encode<Command>(hxr::Header{.opcode = hxr::kOpEnd}));
    Image image{.commands = lines_.size() * kLineBytes, .convs = ends_};
    const auto append = [&](const auto& part) {
      image.bytes.insert(image.bytes.end(), part.begin(), part.end());
    };
    std::ranges::for_each(lines_, append);
    std::ranges::for_each(commands_, append);
    return image;
  }

 private:
  /// Positions of a buffer that are whole, in every block, after so many convs.
  struct Written {
    Range positions;
    int64_t convs;
  };

  int64_t line_of(size_t buffer) const {
    return static_cast<int64_t>(arena_.offset(buffer)) / kLineBytes;
  }

  int64_t convs_that_write(size_t buffer, Range positions) {
    int64_t convs = 0;
    for (const Written& written : written_[buffer]) {
      if (written.positions.begin < positions.end && positions.begin < written.positions.end) {
        convs = written.convs;
      }
    }
    return convs;
  }

  /// Returns how many loads are done when it is.
  int64_t add_load(const hxr::Load& load, int64_t wait_convs) {
    const hxr::Header header{.wait_convs = wait_convs, .opcode = hxr::kOpLoad};
    commands_.push_back(encode<Command>(header, merged(load)));
    return ++loads_;
  }

  /// `channels` is the line of the block's constants, which go first.
  Ring::Region& load_weights(const Task& task, const Pass& pass, const Block& block,
                             int64_t channels) {
    if (Ring::Region* kept = weights_.find(channels)) {
      return *kept;
    }
    const int64_t words = task.mode == hxr::kModeProduct ? pass.taps() * block.inputs.size() : 0;
    Ring::Region& region = weights_.take(1 + words, channels);
    const auto load = [&](int64_t source, int64_t start, int64_t count) {
      region.loaded_after = add_load({.planes = 1,
                                      .rows = 1,
                                      .lines = count * kWordLines,
                                      .destination = weights_.address(start) * kWordLines,
                                      .target = hxr::kTargetWeights,
                                      .source = source},
                                     weights_.convs_to_await());
    };
    load(channels, region.start, 1);
    if (words > 0) {
      load(block.weights, region.start + 1, words);
    }
    return region;
  }

  /// `load` has its shape, and its source within the first plane.
  Ring::Region& load_planes(Ring& ring, hxr::Load load, size_t buffer, Range planes) {
    load.planes = planes.size();
    Ring::Region& region = ring.take(load.planes * load.rows * load.lines);
    if (load.rows > 0 && load.lines > 0) {
      const int64_t end = load.source + (load.rows - 1) * load.row_stride + load.lines;
      const int64_t convs = convs_that_write(buffer, {load.source, end});
      load.source += line_of(buffer) + planes.begin * load.plane_stride;
      load.destination = ring.address(region.start);
      region.loaded_after = add_load(load, std::max(convs, ring.convs_to_await()));
    }
    return region;
  }

  void add_pass(const Task& task, const Pass& pass) {
    const int64_t channels = first_line_ + std::ssize(lines_);
    for (int64_t channel = 0; channel < std::ssize(pass.blocks) * hxr::kLanes; ++channel) {
      lines_.push_back(encode<Line>(channel_of(task, pass, channel)));
    }
    const TileSize size = choose_tile(task, pass);
    for (int64_t image = 0; image < task.output_grid.images; ++image) {
      for (const Range rows : pieces(pass.y.count, size.rows)) {
        for (const Range columns : pieces(pass.x.count, size.columns)) {
          add_tile(task, pass, {image, rows, columns}, channels);
        }
      }
    }
  }

  void add_tile(const Task& task, const Pass& pass, const Tile& tile, int64_t channels) {
    sdk::stop_if_cancelled();
    const Grid& from = task.input_grid;
    const Grid& to = task.output_grid;
    const Cut down(pass.y.window, from.height, tile.rows, true);
    const Cut across(pass.x.window, from.width, tile.columns, false);
    const auto position = [&](int64_t row, int64_t column) {
      return (tile.image * to.height + pass.y.first + row * pass.y.spacing) * to.width +
             pass.x.first + column * pass.x.spacing;
    };
    const int64_t corner = position(tile.rows.begin, tile.columns.begin);
    const hxr::Load input{
        .plane_stride = from.positions(),
        .row_stride = down.spacing * from.width,
        .rows = down.count,
        .lines = across.count,
        .target = hxr::kTargetActivations,
        .source = (tile.image * from.height + down.first) * from.width + across.first};
    const hxr::Load residual{.plane_stride = to.positions(),
                             .row_stride = to.width,
                             .rows = tile.rows.size(),
                             .lines = tile.columns.size(),
                             .target = hxr::kTargetResiduals,
                             .source = corner};
    hxr::Conv conv = over_tile(conv_of(task, pass, tile.image), tile, down, across);

    Ring::Region* activations = nullptr;
    for (int64_t index = 0; index < std::ssize(pass.blocks); ++index) {
      const Block& block = pass.blocks[index];
      std::vector regions{&load_weights(task, pass, block, channels + index * kWordLines)};
      conv.channels = weights_.address(regions.back()->start);
      if (task.residual_buffer) {
        regions.push_back(
            &load_planes(residuals_, residual, *task.residual_buffer, {index, index + 1}));
        conv.residuals = residuals_.address(regions.back()->start);
      }
      if (index == 0 || !is_same(block.inputs, pass.blocks[index - 1].inputs)) {
        activations = &load_planes(activations_, input, task.input_buffer, block.inputs);
      }
      regions.push_back(activations);
      conv.origin =
          activations_.address(activations->start - down.before * across.count - across.before);
      conv.blocks = block.inputs.size();
      const int64_t plane = pass.part * std::ssize(pass.blocks) + index;
      conv.destination = line_of(task.output_buffer) +
                         (plane * to.positions() + corner) * task.lines_per_position();
      add_conv(conv, regions);
    }
    const int64_t end = position(tile.rows.end - 1, tile.columns.end - 1) + 1;
    written_[task.output_buffer].push_back({{corner, end}, convs_});
  }

  hxr::Conv over_tile(hxr::Conv conv, const Tile& tile, const Cut& down, const Cut& across) const {
    conv.row_step = activations_.address(down.stride * across.count);
    conv.tap_row_step = activations_.address(down.dilation * across.count);
    conv.block_step = activations_.address(down.count * across.count);
    conv.height = down.count;
    conv.width = across.count;
    conv.top = down.before;
    conv.left = across.before;
    conv.rows = tile.rows.size();
    conv.columns = tile.columns.size();
    conv.stride_y = down.stride;
    conv.stride_x = across.stride;
    conv.dilation_y = down.dilation;
    conv.dilation_x = across.dilation;
    return conv;
  }

  void add_conv(const hxr::Conv& conv, std::span<Ring::Region*> regions) {
    hxr::Header header{.opcode = hxr::kOpConv};
    ++convs_;
    for (Ring::Region* region : regions) {
      header.wait_loads = std::max(header.wait_loads, region->loaded_after);
      region->free_after = convs_;
    }
    commands_.push_back(encode<Command>(header, conv));
  }

  const sdk::ArenaPlanner& arena_;
  int64_t first_line_;
  std::vector<Line> lines_;
  std::vector<Command> commands_;
  std::vector<int64_t> ends_;
  int64_t loads_ = 0;
  int64_t convs_ = 0;
  Ring weights_{hxr::kWeightWords};
  Ring activations_{hxr::kActivationLines};
  Ring residuals_{hxr::kResidualLines};
  std::map<size_t, std::vector<Written>> written_;
};

}  // namespace

Image assemble(std::span<const Task> tasks, const sdk::ArenaPlanner& arena, size_t offset) {
  Assembler assembler(arena, offset, tasks.size());
  std::ranges::for_each(tasks, [&](const Task& task) { assembler.add(task); });
  return assembler.finish();
}

}  // namespace hexrun::fpga
