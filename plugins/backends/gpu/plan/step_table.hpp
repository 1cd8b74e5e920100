// The table through which lengths reach the shaders of `cached_attention`. The host makes it for
// each run, so that the plan and its recorded commands stay the same while a cache grows.
//
//   quad 0        the row of a mask that hides nothing
//   the records   one for each node: a quad that finds its mask's rows, its length, and its starts
//   the masks     a quad for each row, and then the biases of the rows that need any
//
// A row's quad has the range of keys outside which it hides all, and the place and the stride of
// its biases. A row of a causal or a padding mask has one bias, so it takes 16 bytes at any length.
#pragma once

#include "common/kv_cache.hpp"
#include "gpu/plan/plan.hpp"
#include "hexrun/sdk/call.hpp"

namespace hexrun::gpu {

/// Returns the quad at which the record after those of these nodes starts.
int64_t end_of_records(std::span<const Plan::Step> steps);

/// Returns the lengths of one node in a run with these inputs.
base::CacheStep lengths_of(const Plan::Step& step, sdk::Inputs inputs);

/// `lengths` has an entry for each step.
base::Table<int32_t> make_step_table(std::span<const Plan::Step> steps,
                                     std::span<const base::CacheStep> lengths, sdk::Inputs inputs);

/// Returns the tensor itself, or else a copy of its buffer's elements, which `storage` then holds.
TensorView on_host(const TensorView& tensor, base::Table<std::byte>& storage);

}  // namespace hexrun::gpu
