// The self check that runs when a device opens on an instruction set that the project's tests have
// not met on hardware. It walks the kernel tables, and compares each kernel with a plain one.
#pragma once

#include <optional>
#include <string>

#include "cpu/runtime/kernel_table.hpp"

namespace hexrun::cpu {

/// Returns the name of the first of `tried`'s kernels that disagrees with `plain`'s, on sizes
/// below, at and above a vector and a tile. It takes a few milliseconds.
std::optional<std::string> first_faulty_kernel(const Kernels& tried, const Kernels& plain);

}  // namespace hexrun::cpu
