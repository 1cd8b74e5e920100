// The numbers that the trials of the self check work on.
#pragma once

#include "cpu/device/trials.hpp"
#include "cpu/runtime/typed_pointer.hpp"
#include "internal/float16.hpp"

namespace hexrun::cpu {

/// Multiples of 1/8 from -3 to 4.5, whose sums of products are exact in a float.
inline const float* samples(int64_t offset = 0) {
  static const std::vector<float> values = [] {
    std::vector<float> list(4 * kTrialRows * kTrialStride);
    for (size_t i = 0; i < list.size(); ++i) {
      list[i] = static_cast<float>(i * 37 % 61) / 8 - 3;
    }
    return list;
  }();
  return values.data() + offset;
}

inline ConstRows sample_rows(int64_t offset = 0) { return {samples(offset), kTrialStride}; }

/// An array of small integers in any type.
class SmallIntegers {
 public:
  template <class ValueAt>
  SmallIntegers(hxr_dtype dtype, int64_t count, const ValueAt& value_at)
      : dtype_(dtype), bytes_(count * size_of(dtype)) {
    if (is_16_bit()) {
      for (int64_t i = 0; i < count; ++i) {
        bits()[i] = encode_float16(dtype, static_cast<double>(value_at(i)));
      }
      return;
    }
    visit_dtype(dtype, [&]<class T>(T) {
      for (int64_t i = 0; i < count; ++i) {
        pointer().as<T>()[i] = static_cast<T>(value_at(i));
      }
    });
  }

  Pointer pointer() { return {bytes_.data(), dtype_}; }

  float at(int64_t index) {
    if (is_16_bit()) {
      return decode_float16(dtype_, bits()[index]);
    }
    return visit_dtype(dtype_,
                       [&]<class T>(T) { return static_cast<float>(pointer().as<T>()[index]); });
  }

 private:
  bool is_16_bit() const { return dtype_ == HXR_F16 || dtype_ == HXR_BF16; }
  uint16_t* bits() { return static_cast<uint16_t*>(pointer().address()); }

  hxr_dtype dtype_;
  std::vector<std::byte> bytes_;
};

}  // namespace hexrun::cpu
