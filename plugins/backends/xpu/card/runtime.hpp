// Kunlunxin's two libraries, opened at run time, and the calls of its runtime, XRE.
#pragma once

#include <cstdint>
#include <string>

#include "common/driver_library.hpp"

namespace hexrun::xpu {

enum class CopyKind : int32_t { kToHost = 0, kToDevice = 1 };

class Runtime {
 public:
  /// Returns the process's one runtime. It throws, and says where it looked, if a library is
  /// missing.
  static const Runtime& get();

  /// Returns a function of the operator library, XDNN, or null if that has no such symbol.
  void* find_operator(const char* symbol) const;

  int count_cards() const;
  std::string describe(int card) const;

  /// The constants of XRE 5 are unconfirmed, and a copy in the wrong direction is unsafe to try.
  bool is_unconfirmed() const { return is_unconfirmed_; }

  /// These are for the thread's current card, and throw if they fail.
  void select(int card) const;
  void* allocate(uint64_t bytes) const;
  void release(void* memory) const;
  void copy(void* to, const void* from, uint64_t bytes, CopyKind kind) const;
  void wait() const;

 private:
  Runtime();

  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const;

  DriverLibrary runtime_;
  DriverLibrary operators_;
  bool is_unconfirmed_ = false;
};

}  // namespace hexrun::xpu
