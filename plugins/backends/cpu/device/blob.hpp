// Writes an archive as a blob, and reads it again. The weights stay where they lie in the package.
#pragma once

#include "cpu/plan/archive.hpp"
#include "cpu/runtime/kernel_table.hpp"
#include "hexrun/sdk/blob.hpp"

namespace hexrun::cpu {

/// Raise it with any change to a packed layout or to what `write_blob` writes.
inline constexpr int kBlobVersion = 1;

/// The graph is the partition's.
Archive read_blob(const Kernels& kernels, const sdk::Graph& graph, sdk::BlobReader blob);

void write_blob(const Archive& archive, const Kernels& kernels, const sdk::Graph& graph,
                sdk::BlobWriter writer);

}  // namespace hexrun::cpu
