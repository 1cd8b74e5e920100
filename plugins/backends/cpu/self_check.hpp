// Tries micro-kernels against plain ones, for instruction sets that no test has run.
#pragma once

#include <optional>
#include <string_view>

#include "cpu/kernels.hpp"

namespace hexrun::cpu {

/// The name of the first of `tried`'s kernels that disagrees with `plain`'s, on sizes below, at and
/// above its tiles. It takes a few milliseconds.
std::optional<std::string_view> first_faulty_kernel(const Kernels& tried, const Kernels& plain);

}  // namespace hexrun::cpu
