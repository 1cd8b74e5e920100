// NumPy's .npy files.
#pragma once

#include <filesystem>

#include "tensors/array.hpp"

namespace hexrun {

bool is_npy(std::string_view file);

/// Takes either byte order and either element order.
Array parse_npy(std::string_view file);

void write_npy(const std::filesystem::path& path, const TensorView& tensor);

}  // namespace hexrun
