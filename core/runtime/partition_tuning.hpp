// The host's end of `hxr_backend.tune`.
#pragma once

#include "ir/inference.hpp"
#include "runtime/run_context.hpp"
#include "runtime/stage_plan.hpp"

namespace hexrun::core {

/// Tells `context.tuning` what the device finds. It does nothing if the backend cannot tune.
void tune_partition(const Partition& partition, hxr_instance* instance, const Operands& inputs,
                    Tensors output_types, void* scratch, const RunContext& context);

}  // namespace hexrun::core
