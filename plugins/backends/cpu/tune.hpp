#pragma once
#include <cstdlib>
#define TUNE(name, value)                                         \
  ([] {                                                           \
    const long v = getenv(#name) ? atol(getenv(#name)) : (value); \
    return v;                                                     \
  }())
