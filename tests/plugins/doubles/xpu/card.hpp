// What the double of libxpurt lends to that of libxpuapi.
#pragma once

#include <cstddef>
#include <functional>
#include <string>

namespace card {

/// Where some of the card's memory really is. It aborts unless all of it is allocated.
void* translate(const void* pointer, size_t bytes);

/// The work is done by the next xpu_wait.
void defer(std::function<void()> work);

/// XPU_FAULT is such as "xpu_wait 3 -714": from its third call on, that function gives that result.
int fault_of(const std::string& function);

}  // namespace card
