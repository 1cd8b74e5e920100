// Which operators read offsets, which make them, and which hand them on.
//
// Offsets are handed on with no node. Where they no longer end at a tensor's rows, whatever reads
// them takes that tensor to have none.
#pragma once

#include "program.hpp"

namespace hexrun::paddle {

bool reads_lod(const Operator& op, std::string_view input_slot);
bool makes_lod(const Operator& op, std::string_view output_slot);

/// The input slots whose offsets the operator's other outputs may take, the preferred first.
std::vector<std::string_view> lod_sources(const Operator& op);

}  // namespace hexrun::paddle
