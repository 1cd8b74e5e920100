#include "cpu/plan/chain.hpp"

#include <cstring>

#include "cpu/compute/image.hpp"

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

std::optional<Chain> Chain::of(std::span<const Step> steps, std::span<const Buffer> buffers) {
  Chain chain;
  chain.images_ = steps.back().images.back().shape[kBatch];
  chain.height_ = steps.back().images.back().shape[kHeight];
  for (const Step& step : steps.first(steps.size() - 1)) {
    const View& output = step.images.back();
    const auto size = static_cast<int64_t>(size_of(buffers[output.buffer].dtype));
    if (!chain.holds(output.buffer)) {
      chain.windows_.push_back(
          {output.buffer, output.shape[kHeight], output.strides[kHeight] * size});
    }
  }
  for (const Step& step : steps) {
    Link& link = chain.links_.emplace_back(Link{step.pass, {}, kOutside});
    for (const View& image : step.images) {
      const size_t index = link.inputs.emplace_back(chain.window_of(image.buffer));
      const auto size = static_cast<int64_t>(size_of(buffers[image.buffer].dtype));
      if (index != kOutside && !lies_by_rows(image, chain.images_, chain.windows_[index].height,
                                             chain.windows_[index].row_bytes / size)) {
        return std::nullopt;
      }
    }
    link.output = link.inputs.back();
    link.inputs.pop_back();
  }
  // A step's other buffers, such as a scale, must be whole.
  for (const Step& step : steps) {
    const auto others = std::span(step.buffers).subspan(step.images.size());
    if (std::ranges::any_of(others, [&](size_t buffer) { return chain.holds(buffer); })) {
      return std::nullopt;
    }
  }
  return chain.links_.back().output == kOutside ? std::optional(chain) : std::nullopt;
}

size_t Chain::window_of(size_t buffer) const {
  const auto found = std::ranges::find(windows_, buffer, &Window::buffer);
  return found != windows_.end() ? found - windows_.begin() : kOutside;
}

bool Chain::holds(size_t buffer) const { return window_of(buffer) != kOutside; }

int64_t Chain::inner_bytes() const {
  int64_t total = 0;
  for (const Window& window : windows_) {
    total += window.height * window.row_bytes;
  }
  return total;
}

// From the last link to the first. A window holds all that its readers still need, so it only ever
// moves down, and never holds more than it would if the band were a worker's first.
void Chain::find_rows(Range band, std::span<const Range> made_before, Rows& rows) const {
  rows.made.resize(links_.size());
  rows.held.resize(windows_.size());
  std::ranges::transform(windows_, rows.held.begin(), [](const Window& window) {
    return Range{window.height, 0};
  });
  for (size_t i = links_.size(); i-- > 0;) {
    const Link& link = links_[i];
    Range made = link.output == kOutside ? band : rows.held[link.output];
    made.begin =
        std::min(std::max(made.begin, made_before.empty() ? 0 : made_before[i].end), made.end);
    rows.made[i] = made;
    for (size_t operand = 0; operand < link.inputs.size(); ++operand) {
      if (const size_t index = link.inputs[operand]; index != kOutside) {
        const Range read = operand == 0 ? link.pass->rows_read(made) : made;
        const int64_t end = std::clamp<int64_t>(read.end, 0, windows_[index].height);
        Range& held = rows.held[index];
        held = {std::min(held.begin, std::clamp<int64_t>(read.begin, 0, end)),
                std::max(held.end, end)};
      }
    }
  }
}

Chain::Rows Chain::fresh_rows(Range band) const {
  Rows rows;
  find_rows(band, {}, rows);
  return rows;
}

int64_t Chain::window_bytes(int64_t rows) const {
  const int64_t first = (height_ - rows) / 2;
  const std::vector<Range> held = fresh_rows({first, first + rows}).held;
  int64_t total = 0;
  for (size_t i = 0; i < windows_.size(); ++i) {
    total += held[i].size() * windows_[i].row_bytes;
  }
  return total;
}

double Chain::overlap() const {
  const std::vector<Range> above = fresh_rows({0, height_ / 2}).held;
  const std::vector<Range> below = fresh_rows({height_ / 2, height_}).held;
  double most = 0;
  for (size_t i = 0; i < windows_.size(); ++i) {
    const Range both{below[i].begin, above[i].end};
    most =
        std::max(most, static_cast<double>(both.size()) / static_cast<double>(windows_[i].height));
  }
  return most;
}

int64_t Chain::cut(int64_t bands) {
  constexpr int64_t kTwoCacheLines = 128;
  bands_ = bands;
  Shape capacities(windows_.size());
  Rows rows;
  for (int64_t band = 0; band < bands; ++band) {
    find_rows(part_of(height_, band, bands), {}, rows);
    for (size_t i = 0; i < windows_.size(); ++i) {
      capacities[i] = std::max(capacities[i], rows.held[i].size());
    }
  }
  worker_bytes_ = 0;
  for (size_t i = 0; i < windows_.size(); ++i) {
    windows_[i].offset = worker_bytes_;
    worker_bytes_ +=
        divide_up(capacities[i] * windows_[i].row_bytes, kTwoCacheLines) * kTwoCacheLines;
  }
  workers_.resize(num_workers());
  return worker_bytes_;
}

void Chain::run_band(const Frame& frame, std::byte* memory, int64_t task, size_t worker) const {
  Worker& own = workers_[worker];
  const int64_t image = task / bands_;
  const bool continues = task == own.next_task && task % bands_ > 0;
  own.next_task = task + 1;
  std::swap(own.before, own.now);
  find_rows(part_of(height_, task % bands_, bands_),
            continues ? std::span(own.before.made) : std::span<Range>(), own.now);
  for (size_t i = 0; i < windows_.size(); ++i) {
    const Window& window = windows_[i];
    std::byte* start = memory + window.offset;
    const int64_t first = own.now.held[i].begin;
    if (continues && first < own.before.held[i].end) {
      std::memmove(start, start + (first - own.before.held[i].begin) * window.row_bytes,
                   (own.before.held[i].end - first) * window.row_bytes);
    }
    own.addresses[window.buffer] = start - (image * window.height + first) * window.row_bytes;
  }
  const Frame shifted = frame.with_buffers(own.addresses);
  for (size_t i = 0; i < links_.size(); ++i) {
    if (own.now.made[i].size() > 0) {
      links_[i].pass->run_rows(shifted, image, own.now.made[i], worker);
    }
  }
}

void Chain::run(const Frame& frame, size_t windows) const {
  for (Worker& worker : workers_) {
    worker.next_task = -1;
    worker.addresses.assign(frame.buffers().begin(), frame.buffers().end());
  }
  sdk::parallel_for(images_ * bands_, [&](int64_t task, size_t worker) {
    run_band(frame, frame.buffers()[windows] + worker * worker_bytes_, task, worker);
  });
}

}  // namespace hexrun::cpu
