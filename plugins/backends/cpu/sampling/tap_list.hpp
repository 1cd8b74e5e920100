// Builds the sparse rows that the interpolation kernel takes.
#pragma once

#include "common/table.hpp"
#include "cpu/sampling/kernels.hpp"

namespace hexrun::cpu {

class TapList {
 public:
  int64_t rows() const { return std::ssize(starts_) - 1; }
  int64_t taps() const { return std::ssize(taps_); }
  SparseRows from(int64_t row) const { return {starts_.data() + row, taps_.data()}; }

  void reserve(int64_t rows, int64_t taps) {
    starts_.reserve(rows + 1);
    taps_.reserve(taps);
  }

  void add(int64_t offset, float weight) { taps_.push_back({offset, weight}); }
  void end_row() { starts_.push_back(taps()); }

  void clear() {
    starts_.resize(1);
    taps_.clear();
  }

 private:
  base::Table<int64_t> starts_{0};
  base::Table<WeightedTap> taps_;
};

}  // namespace hexrun::cpu
