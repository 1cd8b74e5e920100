// Makes allocations fail. A program that links this has its `operator new`, in every plugin too.
#pragma once

#include <cstdint>

namespace hexrun::testing {

/// While it lives, `new` throws if the heap would grow by more than `bytes`, as under `ulimit`.
class HeapCap {
 public:
  explicit HeapCap(int64_t bytes);
  ~HeapCap();
};

/// While it lives, one `new` throws: that which comes after `successes` others, on any thread.
class HeapFault {
 public:
  explicit HeapFault(int64_t successes);
  ~HeapFault();

  static bool has_struck();
};

}  // namespace hexrun::testing
