#include "chip.hpp"

#include <numeric>

namespace npu {
namespace {

/// Carries out one command.
class Unit {
 public:
  Unit(const Job& job, const Command& command)
      : job_(job), command_(command), x_(find(command.x)), y_(find(command.y)) {}

  void run() {
    if (command_.kind == Command::kCopy) {
      const hexrun::sdk::LoopNest<2> nest(
          command_.extents, {hexrun::Dims(command_.x.strides), hexrun::Dims(command_.y.strides)});
      nest.for_each([&](const auto& at) { y_[at[1]] = x_[at[0]]; });
    } else if (command_.kind == Command::kAdd) {
      add();
    } else {
      slide();
    }
  }

 private:
  uint8_t* find(const Operand& operand) const {
    const auto& [space, index, offset] = operand.address;
    if (space == Address::kScratch) {
      return job_.scratch + offset;
    }
    return (space == Address::kInput ? job_.inputs : job_.outputs)[index] + offset;
  }

  static int16_t centred(uint8_t byte, const Operand& operand) {
    return static_cast<int16_t>((byte ^ operand.flip) - operand.zero);
  }

  void store(int64_t scaled, const Requantization& how) {
    const int64_t whole =
        std::clamp((scaled + how.offset) >> kShift, command_.least, command_.greatest);
    *y_++ = static_cast<uint8_t>(whole ^ command_.y.flip);
  }

  void add() {
    const uint8_t* other = find(command_.other);
    for (int64_t i = 0; i < command_.y.width * command_.y.channels; ++i) {
      store(centred(x_[i], command_.x) * command_.requantization.multiplier +
                centred(other[i], command_.other) * command_.other_multiplier,
            command_.requantization);
    }
  }

  void slide() {
    const Operand& x = command_.x;
    for (int64_t image = 0; image < command_.images; ++image) {
      for (int64_t row = 0; row < command_.y.height; ++row) {
        for (int64_t column = 0; column < command_.y.width; ++column) {
          gather_window(x_ + image * x.height * x.width * x.channels, row, column);
          command_.kind == Command::kConv ? convolve() : pool();
        }
      }
    }
  }

  /// Finds the pixel under each tap. One in the padding is null.
  void gather_window(const uint8_t* image, int64_t row, int64_t column) {
    const auto& [down, across] = command_.window;
    const Operand& x = command_.x;
    pixels_.clear();
    for (int64_t tap = 0; tap < down.size * across.size; ++tap) {
      const int64_t i = down.index(row, tap / across.size);
      const int64_t j = across.index(column, tap % across.size);
      const bool is_inside = i >= 0 && i < x.height && j >= 0 && j < x.width;
      pixels_.push_back(is_inside ? image + (i * x.width + j) * x.channels : nullptr);
    }
  }

  void convolve() {
    const Filter& filter = job_.executable->filters[command_.filter];
    const int64_t inputs = command_.x.channels / command_.groups;
    const int64_t outputs = command_.y.channels / command_.groups;
    const int8_t* weights = filter.weights.data();
    for (int64_t group = 0; group < command_.groups; ++group) {
      patch_.clear();
      for (const uint8_t* pixel : pixels_) {
        for (int64_t channel = group * inputs; channel < (group + 1) * inputs; ++channel) {
          patch_.push_back(pixel != nullptr ? centred(pixel[channel], command_.x) : int16_t{0});
        }
      }
      for (const Requantization& how : filter.channels.subspan(group * outputs, outputs)) {
        store(std::inner_product(patch_.begin(), patch_.end(), weights, 0) * how.multiplier, how);
        weights += patch_.size();
      }
    }
  }

  void pool() {
    const int64_t padding = command_.counts_pads != 0 ? 0 : std::ranges::count(pixels_, nullptr);
    const int64_t multiplier = command_.requantization.multiplier;
    for (int64_t channel = 0; channel < command_.x.channels; ++channel) {
      int64_t sum = 0;
      int64_t largest = INT16_MIN;
      for (const uint8_t* pixel : pixels_) {
        if (pixel != nullptr) {
          sum += centred(pixel[channel], command_.x);
          largest = std::max<int64_t>(largest, centred(pixel[channel], command_.x));
        }
      }
      store(command_.kind == Command::kMaxPool ? largest * multiplier
                                               : sum * multiplier / (std::ssize(pixels_) - padding),
            command_.requantization);
    }
  }

  const Job& job_;
  const Command& command_;
  const uint8_t* x_;
  uint8_t* y_;  ///< The next result.
  std::vector<const uint8_t*> pixels_;
  std::vector<int16_t> patch_;
};

}  // namespace

void Chip::enqueue(Job job) {
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  has_work_.notify_one();
}

void Chip::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_work_.wait(lock, stop, [&] { return !jobs_.empty(); })) {
    const Job job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    for (const Command& command : job.executable->commands) {
      Unit(job, command).run();
    }
    job.done();
    lock.lock();
  }
}

}  // namespace npu
