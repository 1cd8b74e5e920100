// Checks the pointers that an application passes to the C API.
#pragma once

#include <span>
#include <vector>

#include "hexrun/error.hpp"

namespace hexrun::core {

template <class T>
T& given(T* pointer, std::string_view name) {
  if (pointer == nullptr) {
    fail(HXR_ERROR_USAGE, "the argument '", name, "' is null");
  }
  return *pointer;
}

template <class T>
std::span<const T> list_of(const T* first, size_t count, std::string_view name) {
  return count == 0 ? std::span<const T>() : std::span(&given(first, name), count);
}

template <class String>
std::vector<String> strings_of(const char* const* first, size_t count, std::string_view name) {
  std::vector<String> strings;
  for (const char* string : list_of(first, count, name)) {
    strings.emplace_back(&given(string, name));
  }
  return strings;
}

}  // namespace hexrun::core
