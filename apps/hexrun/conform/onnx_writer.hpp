// Writes a case as an ONNX model, which may name the operators of any domain.
#pragma once

#include "conform/draft.hpp"

namespace hexrun::cli::conform {

/// An input's extent is declared if all the variants agree on it.
std::string to_onnx(std::span<const Draft> variants);

}  // namespace hexrun::cli::conform
