// What the CPU backend's GoogleTests share: a host with no threads, a suite for each instruction
// set, and seeded arrays of any type.
#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <random>

#include "cpu/device/instruction_set.hpp"
#include "cpu/runtime/typed_pointer.hpp"
#include "hexrun/sdk/host.hpp"
#include "internal/float16.hpp"

namespace hexrun::cpu {

inline const Kernels& plain_kernels() { return *instruction_sets().back().kernels; }

/// Installs a host that runs a loop's tasks in order on the calling thread, and gives
/// each of its pretended threads a contiguous share of them, as the real host does.
class SerialHost {
 public:
  explicit SerialHost(size_t thread_count = 1) {
    threads = thread_count;
    notices.clear();
    sdk::host = &kHost;
  }

  static inline std::vector<std::string> notices;

 private:
  static inline size_t threads = 1;

  static constexpr hxr_host kHost{
      .struct_size = sizeof(hxr_host),
      .notice = [](const char* message) { notices.emplace_back(message); },
      .allocate = [](size_t bytes) { return std::aligned_alloc(64, (bytes / 64 + 1) * 64); },
      .deallocate = std::free,
      .num_workers = [] { return threads; },
      .parallel_for =
          [](size_t count, hxr_task task, void* context) {
            for (size_t index = 0; index < count; ++index) {
              task(context, index, index * threads / count);
            }
          },
      .load_constant = [](const hxr_value* value, const hxr_tensor** tensor) -> hxr_status {
        *tensor = value->type;
        return HXR_OK;
      },
      .release_constant = [](const hxr_tensor*) {}};
};

/// GoogleTest calls this to name a failing test's parameter.
inline void PrintTo(const InstructionSet& set, std::ostream* out) { *out << set.name; }

/// Runs a test on each instruction set. `self_check_test.cpp` instantiates it.
class EachSet : public ::testing::TestWithParam<InstructionSet> {
 protected:
  void SetUp() override {
    if (!GetParam().is_present()) {
      GTEST_SKIP() << "this CPU does not have " << GetParam().name;
    }
  }

  static const Kernels& kernels() { return *GetParam().kernels; }

 private:
  SerialHost host_;
};

/// An array of any type, of exactly its size, so that a sanitizer sees an access beyond it.
class TypedArray {
 public:
  TypedArray(hxr_dtype dtype, int64_t count) : dtype_(dtype), bytes_(count * size_of(dtype)) {}

  /// Floats are uniform from -1 to 1. Integers are uniform over their type, but within +-`limit`.
  static TypedArray seeded(hxr_dtype dtype, int64_t count, unsigned seed, int limit = 255) {
    TypedArray array(dtype, count);
    std::minstd_rand engine(seed + 1);
    const int low = dtype == HXR_U8 ? 0 : (dtype == HXR_I8 ? -128 : -limit);
    const int high = dtype == HXR_I8 ? 127 : limit;
    for (int64_t i = 0; i < count; ++i) {
      const double unit = static_cast<double>(engine() % 100'000) / 100'000;
      array.set(i, is_float(dtype) ? 2 * unit - 1 : low + std::floor(unit * (high - low + 1)));
    }
    return array;
  }

  int64_t size() const { return std::ssize(bytes_) / element_bytes(dtype_); }
  Pointer pointer() { return {bytes_.data(), dtype_}; }
  void* address(int64_t index = 0) { return (pointer() + index).address(); }
  float* floats() { return pointer().as<float>(); }

  void set(int64_t index, double value) {
    if (dtype_ == HXR_F16) {
      pointer().as<Float16>()[index] = {encode_float16(HXR_F16, value)};
    } else {
      visit_dtype(dtype_, [&]<class T>(T) { pointer().as<T>()[index] = static_cast<T>(value); });
    }
  }

  std::vector<double> values() {
    std::vector<double> list(size());
    if (dtype_ == HXR_F16) {
      std::transform(pointer().as<Float16>(), pointer().as<Float16>() + size(), list.begin(),
                     [](Float16 x) { return f16_to_float(x.bits); });
    } else {
      visit_dtype(dtype_,
                  [&]<class T>(T) { std::copy_n(pointer().as<T>(), size(), list.begin()); });
    }
    return list;
  }

 private:
  hxr_dtype dtype_;
  std::vector<std::byte> bytes_;
};

/// The most that rounding to fp32 changes a number, relatively.
inline constexpr double kF32Roundoff = 0x1p-24;

}  // namespace hexrun::cpu
