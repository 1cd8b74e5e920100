#include "cpu/plan/line_buffers.hpp"

#include <cstring>

#include "cpu/runtime/image.hpp"

namespace hexrun::cpu {
namespace {

/// Whether each of the view's rows lies within a row of its own of a dense buffer.
bool lies_by_rows(const View& image, int64_t images, int64_t height, int64_t row_elements) {
  const auto reach = [&](ImageAxis axis) { return (image.shape[axis] - 1) * image.strides[axis]; };
  return image.shape[kBatch] == images && image.shape[kHeight] == height &&
         image.strides[kHeight] == row_elements &&
         (images == 1 || image.strides[kBatch] == height * row_elements) && reach(kWidth) >= 0 &&
         reach(kChannel) >= 0 && image.offset + reach(kWidth) + reach(kChannel) < row_elements;
}

}  // namespace

std::optional<LineBufferedChain> LineBufferedChain::of(std::span<const Step> steps,
                                                       std::span<const Buffer> buffers) {
  LineBufferedChain chain;
  chain.images_ = steps.back().images.back().shape[kBatch];
  chain.height_ = steps.back().images.back().shape[kHeight];
  for (const Step& step : steps.first(steps.size() - 1)) {
    const View& output = step.images.back();
    const int64_t size = element_bytes(buffers[output.buffer].dtype);
    if (!chain.is_line_buffered(output.buffer)) {
      chain.line_buffers_.push_back(
          {output.buffer, output.shape[kHeight], output.strides[kHeight] * size});
    }
  }
  for (const Step& step : steps) {
    Layer& layer = chain.layers_.emplace_back(Layer{step.row_work, {}, kWhole});
    for (const View& image : step.images) {
      const size_t index = layer.inputs.emplace_back(chain.line_buffer_of(image.buffer));
      const int64_t size = element_bytes(buffers[image.buffer].dtype);
      if (index != kWhole && !lies_by_rows(image, chain.images_, chain.line_buffers_[index].height,
                                           chain.line_buffers_[index].row_bytes / size)) {
        return std::nullopt;
      }
    }
    layer.output = layer.inputs.back();
    layer.inputs.pop_back();
  }
  // A step's other buffers, such as a scale, must be whole.
  for (const Step& step : steps) {
    const auto others = std::span(step.buffers).subspan(step.images.size());
    if (std::ranges::any_of(others,
                            [&](size_t buffer) { return chain.is_line_buffered(buffer); })) {
      return std::nullopt;
    }
  }
  return chain.layers_.back().output == kWhole ? std::optional(chain) : std::nullopt;
}

size_t LineBufferedChain::line_buffer_of(size_t buffer) const {
  const auto found = std::ranges::find(line_buffers_, buffer, &LineBuffer::buffer);
  return found != line_buffers_.end() ? found - line_buffers_.begin() : kWhole;
}

int64_t LineBufferedChain::inner_bytes() const {
  int64_t total = 0;
  for (const LineBuffer& line_buffer : line_buffers_) {
    total += line_buffer.height * line_buffer.row_bytes;
  }
  return total;
}

// This works from the last layer to the first. A line buffer holds all that its readers still need,
// so it only ever moves down, and never holds more than it would for a thread's first band.
void LineBufferedChain::find_rows(Range band, std::span<const Range> made_before,
                                  BandRows& rows) const {
  rows.made.resize(layers_.size());
  rows.held.resize(line_buffers_.size());
  std::ranges::transform(line_buffers_, rows.held.begin(), [](const LineBuffer& line_buffer) {
    return Range{line_buffer.height, 0};
  });
  for (size_t i = layers_.size(); i-- > 0;) {
    const Layer& layer = layers_[i];
    Range made = layer.output == kWhole ? band : rows.held[layer.output];
    made.begin =
        std::min(std::max(made.begin, made_before.empty() ? 0 : made_before[i].end), made.end);
    rows.made[i] = made;
    for (size_t operand = 0; operand < layer.inputs.size(); ++operand) {
      if (const size_t index = layer.inputs[operand]; index != kWhole) {
        const Range read = operand == 0 ? layer.work->input_rows(made) : made;
        const int64_t end = std::clamp<int64_t>(read.end, 0, line_buffers_[index].height);
        Range& held = rows.held[index];
        held = {std::min(held.begin, std::clamp<int64_t>(read.begin, 0, end)),
                std::max(held.end, end)};
      }
    }
  }
}

LineBufferedChain::BandRows LineBufferedChain::rows_from_scratch(Range band) const {
  BandRows rows;
  find_rows(band, {}, rows);
  return rows;
}

int64_t LineBufferedChain::line_buffer_bytes(int64_t rows) const {
  const int64_t first = (height_ - rows) / 2;
  const std::vector<Range> held = rows_from_scratch({first, first + rows}).held;
  int64_t total = 0;
  for (size_t i = 0; i < line_buffers_.size(); ++i) {
    total += held[i].size() * line_buffers_[i].row_bytes;
  }
  return total;
}

double LineBufferedChain::recomputed_share() const {
  const std::vector<Range> above = rows_from_scratch({0, height_ / 2}).held;
  const std::vector<Range> below = rows_from_scratch({height_ / 2, height_}).held;
  double most = 0;
  for (size_t i = 0; i < line_buffers_.size(); ++i) {
    const Range both{below[i].begin, above[i].end};
    most = std::max(
        most, static_cast<double>(both.size()) / static_cast<double>(line_buffers_[i].height));
  }
  return most;
}

int64_t LineBufferedChain::cut_into_bands(int64_t bands) {
  bands_ = bands;
  Shape capacities(line_buffers_.size());
  BandRows rows;
  for (int64_t band = 0; band < bands; ++band) {
    find_rows(part_of(height_, band, bands), {}, rows);
    for (size_t i = 0; i < line_buffers_.size(); ++i) {
      capacities[i] = std::max(capacities[i], rows.held[i].size());
    }
  }
  thread_bytes_ = 0;
  for (size_t i = 0; i < line_buffers_.size(); ++i) {
    line_buffers_[i].offset = thread_bytes_;
    thread_bytes_ += round_up(capacities[i] * line_buffers_[i].row_bytes, kThreadAlignment);
  }
  threads_.resize(num_threads());
  return thread_bytes_;
}

void LineBufferedChain::run_band(const Frame& frame, std::byte* storage, int64_t task,
                                 size_t thread) const {
  ThreadState& own = threads_[thread];
  const int64_t image = task / bands_;
  const bool continues = task == own.next_task && task % bands_ > 0;
  own.next_task = task + 1;
  std::swap(own.previous, own.current);
  find_rows(part_of(height_, task % bands_, bands_),
            continues ? std::span(own.previous.made) : std::span<Range>(), own.current);
  for (size_t i = 0; i < line_buffers_.size(); ++i) {
    const LineBuffer& line_buffer = line_buffers_[i];
    std::byte* start = storage + line_buffer.offset;
    const int64_t first = own.current.held[i].begin;
    if (continues && first < own.previous.held[i].end) {
      std::memmove(start, start + (first - own.previous.held[i].begin) * line_buffer.row_bytes,
                   (own.previous.held[i].end - first) * line_buffer.row_bytes);
    }
    Pointer& address = own.addresses[line_buffer.buffer];
    address = {start - (image * line_buffer.height + first) * line_buffer.row_bytes,
               address.dtype()};
  }
  const Frame shifted = frame.with_buffers(own.addresses);
  for (size_t i = 0; i < layers_.size(); ++i) {
    if (own.current.made[i].size() > 0) {
      layers_[i].work->run_rows(shifted, image, own.current.made[i], thread);
    }
  }
}

void LineBufferedChain::run(const Frame& frame, std::byte* storage) const {
  for (ThreadState& thread : threads_) {
    thread.next_task = -1;
    thread.addresses.assign(frame.buffers().begin(), frame.buffers().end());
  }
  sdk::parallel_for(images_ * bands_, [&](int64_t task, size_t thread) {
    run_band(frame, storage + thread * thread_bytes_, task, thread);
  });
}

}  // namespace hexrun::cpu
