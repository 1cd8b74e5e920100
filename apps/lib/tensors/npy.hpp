// Reads and writes NumPy's .npy files.
#pragma once

#include <filesystem>

#include "lib/tensors/array.hpp"

namespace hexrun {

bool is_npy(std::string_view file);

/// The file may have either byte order, and may be in C or in Fortran order.
Array parse_npy(std::string_view file);

void write_npy(const std::filesystem::path& path, const TensorView& tensor);

}  // namespace hexrun
