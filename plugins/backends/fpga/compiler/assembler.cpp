#include "fpga/compiler/assembler.hpp"

#include <map>
#include <utility>

#include "fpga/compiler/ring_allocator.hpp"
#include "fpga/compiler/tiling.hpp"
#include "fpga/driver/encoding.hpp"

namespace hexrun::fpga {
namespace {

struct Tile {
  int64_t image;
  Range rows;
  Range columns;
};

/// Cuts `count` outputs into ranges of `size`, of which the last may be shorter.
std::vector<Range> tile_ranges(int64_t count, int64_t size) {
  std::vector<Range> all;
  for (int64_t begin = 0; begin < count; begin += size) {
    all.push_back({begin, std::min(begin + size, count)});
  }
  return all;
}

/// Rows that lie end to end in memory are loaded as one, which makes longer bursts.
hxr::Load with_rows_merged(hxr::Load load) {
  if (load.rows == 1 || load.row_stride == load.lines) {
    load.lines *= std::exchange(load.rows, 1);
    load.row_stride = 0;
  }
  return load;
}

/// The field `bias` is the zero-point compensation. The host does that for int32 sums, since each
/// of their samples may have its own zero point.
hxr::Channel channel_constants(const Workload& workload, const Sweep& sweep, int64_t channel) {
  if (channel >= workload.output_layout.channels || !workload.requantization) {
    return {};
  }
  hxr::Channel constants =
      *workload.requantization->channel(workload.scale_of(channel), workload.bias_of(channel));
  constants.bias = -workload.zero_point_factor(sweep, channel) * workload.input_quantization->zero;
  return constants;
}

/// Returns a CONV with the fields that all of a sweep's tiles and blocks share within one image.
hxr::Conv conv_command(const Workload& workload, const Sweep& sweep, int64_t image) {
  const int64_t lines = workload.lines_per_position();
  hxr::Conv conv{.mode = workload.mode,
                 .raw = workload.requantization ? 0 : 1,
                 .pad = workload.mode == hxr::kModeMax ? INT8_MIN : workload.input_of(image).zero,
                 .taps_y = sweep.y.window.size,
                 .taps_x = sweep.x.window.size,
                 .row_stride = workload.output_grid.width * sweep.y.spacing * lines,
                 .pixel_stride = sweep.x.spacing * lines};
  if (workload.requantization) {
    conv.residual_scale = *workload.requantization->residual_scale();
    conv.least = workload.requantization->output.quantize<int8_t>(workload.layer->clamp.min);
    conv.greatest = workload.requantization->output.quantize<int8_t>(workload.layer->clamp.max);
  }
  return conv;
}

class Assembler {
 public:
  Assembler(const sdk::ArenaPlanner& arena, size_t offset, size_t workloads)
      : arena_(arena),
        first_line_(static_cast<int64_t>(offset) / kLineBytes),
        lines_(divide_up(static_cast<int64_t>(workloads), kBurstLines) * kBurstLines) {}

  void add(const Workload& workload) {
    for (const Sweep& sweep : workload.sweeps) {
      if (sweep.y.count > 0 && sweep.x.count > 0) {
        add_sweep(workload, sweep);
      }
    }
    const hxr::Stamp stamp{first_line_ + std::ssize(ends_)};
    commands_.push_back(encode<Command>(hxr::Header{.opcode = hxr::kOpStamp}, stamp));
    ends_.push_back(++convs_);
  }

  JobImage finish() {
    commands_.push_back(encode<Command>(hxr::Header{.opcode = hxr::kOpEnd}));
    JobImage image{
        .commands = lines_.size() * kLineBytes, .convs = ends_, .relocations = relocations_};
    const auto append = [&](const auto& k_split) {
      image.bytes.insert(image.bytes.end(), k_split.begin(), k_split.end());
    };
    std::ranges::for_each(lines_, append);
    std::ranges::for_each(commands_, append);
    return image;
  }

 private:
  /// Some positions of a buffer, which are written in every block once `convs` CONVs are done.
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

  /// Returns the count of finished LOADs that a reader of this one must wait for.
  int64_t add_load(const hxr::Load& load, int64_t wait_convs) {
    const hxr::Header header{.wait_convs = wait_convs, .opcode = hxr::kOpLoad};
    commands_.push_back(encode<Command>(header, with_rows_merged(load)));
    return ++loads_;
  }

  /// `channels` is the line of the block's requantisation constants, which precede its weights.
  RingAllocator::Region& load_weights(const Workload& workload, const Sweep& sweep,
                                      const OutputBlock& block, int64_t channels) {
    if (RingAllocator::Region* kept = weights_.find(channels)) {
      return *kept;
    }
    const int64_t words =
        workload.mode == hxr::kModeProduct ? sweep.taps() * block.inputs.size() : 0;
    RingAllocator::Region& region = weights_.take(1 + words, channels);
    const auto load = [&](int64_t source, int64_t start, int64_t count) {
      const hxr::Load made{.planes = 1,
                           .rows = 1,
                           .lines = count * kWordLines,
                           .destination = weights_.address(start) * kWordLines,
                           .target = hxr::kTargetWeights,
                           .source = source};
      const int64_t wait_convs = weights_.convs_to_await();
      region.loaded_after = add_load(made, wait_convs);
      return JobImage::Relocation{commands_.size() - 1,
                                  ends_.size(),
                                  {.wait_convs = wait_convs, .opcode = hxr::kOpLoad},
                                  made};
    };
    load(channels, region.start, 1);
    if (words > 0) {
      relocations_.push_back(load(block.weights, region.start + 1, words));
      relocations_.back().load.source -= workload.layer->weights->first_line();
    }
    return region;
  }

  /// `load` gives the tile's shape, and its source within the buffer's first plane.
  RingAllocator::Region& load_planes(RingAllocator& ring, hxr::Load load, size_t buffer,
                                     Range planes) {
    load.planes = planes.size();
    RingAllocator::Region& region = ring.take(load.planes * load.rows * load.lines);
    if (load.rows > 0 && load.lines > 0) {
      const int64_t end = load.source + (load.rows - 1) * load.row_stride + load.lines;
      const int64_t convs = convs_that_write(buffer, {load.source, end});
      load.source += line_of(buffer) + planes.begin * load.plane_stride;
      load.destination = ring.address(region.start);
      region.loaded_after = add_load(load, std::max(convs, ring.convs_to_await()));
    }
    return region;
  }

  void add_sweep(const Workload& workload, const Sweep& sweep) {
    const int64_t channels = first_line_ + std::ssize(lines_);
    for (int64_t channel = 0; channel < std::ssize(sweep.blocks) * hxr::kLanes; ++channel) {
      lines_.push_back(encode<Line>(channel_constants(workload, sweep, channel)));
    }
    const TileSize size =
        choose_tile(sweep, {.input = workload.input_grid,
                            .has_weights = workload.mode == hxr::kModeProduct,
                            .has_residual = workload.residual_buffer.has_value(),
                            .output_lines_per_position = workload.lines_per_position()});
    for (int64_t image = 0; image < workload.output_grid.images; ++image) {
      for (const Range rows : tile_ranges(sweep.y.count, size.rows)) {
        for (const Range columns : tile_ranges(sweep.x.count, size.columns)) {
          add_tile(workload, sweep, {image, rows, columns}, channels);
        }
      }
    }
  }

  void add_tile(const Workload& workload, const Sweep& sweep, const Tile& tile, int64_t channels) {
    sdk::stop_if_cancelled();
    const Grid& from = workload.input_grid;
    const Grid& to = workload.output_grid;
    const TileWithHalo along_y(sweep.y.window, from.height, tile.rows, true);
    const TileWithHalo along_x(sweep.x.window, from.width, tile.columns, false);
    const auto position = [&](int64_t row, int64_t column) {
      return (tile.image * to.height + sweep.y.first + row * sweep.y.spacing) * to.width +
             sweep.x.first + column * sweep.x.spacing;
    };
    const int64_t corner = position(tile.rows.begin, tile.columns.begin);
    const hxr::Load input{
        .plane_stride = from.positions(),
        .row_stride = along_y.spacing * from.width,
        .rows = along_y.count,
        .lines = along_x.count,
        .target = hxr::kTargetActivations,
        .source = (tile.image * from.height + along_y.first) * from.width + along_x.first};
    const hxr::Load residual{.plane_stride = to.positions(),
                             .row_stride = to.width,
                             .rows = tile.rows.size(),
                             .lines = tile.columns.size(),
                             .target = hxr::kTargetResiduals,
                             .source = corner};
    hxr::Conv conv = over_tile(conv_command(workload, sweep, tile.image), tile, along_y, along_x);

    RingAllocator::Region* activations = nullptr;
    for (int64_t index = 0; index < std::ssize(sweep.blocks); ++index) {
      const OutputBlock& block = sweep.blocks[index];
      std::vector regions{&load_weights(workload, sweep, block, channels + index * kWordLines)};
      conv.channels = weights_.address(regions.back()->start);
      if (workload.residual_buffer) {
        regions.push_back(
            &load_planes(residuals_, residual, *workload.residual_buffer, {index, index + 1}));
        conv.residuals = residuals_.address(regions.back()->start);
      }
      if (index == 0 || !is_same(block.inputs, sweep.blocks[index - 1].inputs)) {
        activations = &load_planes(activations_, input, workload.input_buffer, block.inputs);
      }
      regions.push_back(activations);
      conv.origin = activations_.address(activations->start - along_y.pad_begin * along_x.count -
                                         along_x.pad_begin);
      conv.blocks = block.inputs.size();
      const int64_t plane = sweep.k_split * std::ssize(sweep.blocks) + index;
      conv.destination = line_of(workload.output_buffer) +
                         (plane * to.positions() + corner) * workload.lines_per_position();
      add_conv(conv, regions);
    }
    const int64_t end = position(tile.rows.end - 1, tile.columns.end - 1) + 1;
    written_[workload.output_buffer].push_back({{corner, end}, convs_});
  }

  hxr::Conv over_tile(hxr::Conv conv, const Tile& tile, const TileWithHalo& along_y,
                      const TileWithHalo& along_x) const {
    conv.row_step = activations_.address(along_y.stride * along_x.count);
    conv.tap_row_step = activations_.address(along_y.dilation * along_x.count);
    conv.block_step = activations_.address(along_y.count * along_x.count);
    conv.height = along_y.count;
    conv.width = along_x.count;
    conv.top = along_y.pad_begin;
    conv.left = along_x.pad_begin;
    conv.rows = tile.rows.size();
    conv.columns = tile.columns.size();
    conv.stride_y = along_y.stride;
    conv.stride_x = along_x.stride;
    conv.dilation_y = along_y.dilation;
    conv.dilation_x = along_x.dilation;
    return conv;
  }

  void add_conv(const hxr::Conv& conv, std::span<RingAllocator::Region*> regions) {
    hxr::Header header{.opcode = hxr::kOpConv};
    ++convs_;
    for (RingAllocator::Region* region : regions) {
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
  std::vector<JobImage::Relocation> relocations_;
  int64_t loads_ = 0;
  int64_t convs_ = 0;
  RingAllocator weights_{hxr::kWeightWords};
  RingAllocator activations_{hxr::kActivationLines};
  RingAllocator residuals_{hxr::kResidualLines};
  std::map<size_t, std::vector<Written>> written_;
};

}  // namespace

void JobImage::relocate(std::span<const Workload> workloads) {
  for (Relocation one : relocations) {
    one.load.source += workloads[one.workload].layer->weights->first_line();
    std::ranges::copy(encode<Command>(one.header, one.load),
                      &bytes[commands + one.command * sizeof(Command)]);
  }
}

JobImage assemble(std::span<const Workload> workloads, const sdk::ArenaPlanner& arena,
                  size_t offset) {
  Assembler assembler(arena, offset, workloads.size());
  std::ranges::for_each(workloads, [&](const Workload& workload) { assembler.add(workload); });
  return assembler.finish();
}

}  // namespace hexrun::fpga
