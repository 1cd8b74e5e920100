/* One run of a kernel or of a device's instance. */
#ifndef HEXRUN_ABI_CALL_H
#define HEXRUN_ABI_CALL_H

#include "hexrun/abi/graph.h"

/* What a device's own counters say of a piece of work. */
typedef struct hxr_cycles {
  uint32_t struct_size;
  uint32_t macs_per_cycle; /* The device's peak. */
  uint64_t total;
  uint64_t load_stalls;  /* Those spent waiting for operands. */
  uint64_t store_stalls; /* Those spent waiting to pass results on. */
} hxr_cycles;

/* A row of the profile: some nodes that a backend ran as one piece. */
typedef struct hxr_unit {
  uint32_t struct_size;
  const char* kernel; /* The backend's own word for the work, such as "depthwise" or "copy". */
  size_t num_nodes;   /* May be 0, for work such as a change of layout. */
  const hxr_node* const* nodes;
  uint64_t nanoseconds;
  const hxr_cycles* cycles; /* May be NULL. */
} hxr_unit;

/* Its functions are for the thread that was given the call, but any may poll `cancelled`. */
typedef struct hxr_call hxr_call;
struct hxr_call {
  uint32_t struct_size;
  size_t num_inputs;
  const hxr_tensor* const* inputs; /* NULL where a node's optional input is left out. */
  size_t num_outputs;

  /* Allocated by the caller, and never overlapping an input. An entry is NULL where the output's
   * size depends on data (HXR_OP_DATA_SIZED): get it from `allocate_output`. To ask for an output
   * twice is a fault, and so is to return without one. */
  const hxr_tensor* const* outputs;
  hxr_status (*allocate_output)(const hxr_call* call, size_t index, const hxr_tensor* type,
                                const hxr_tensor** output);

  /* As many bytes as `instantiate` asked for, aligned to 64. Nothing in it outlasts the call. */
  void* scratch;

  /* May be NULL. Poll it between long steps, and fail with HXR_ERROR_CANCELLED if it is not 0.
   * It then stays so, and the host discards the outputs. */
  int32_t (*cancelled)(const hxr_call* call);

  /* NULL unless the run is profiled. A backend that records nothing gets a row per partition. */
  void (*record_unit)(const hxr_call* call, const hxr_unit* unit);

  /* NULL unless the user wants outputs to stay on their devices. Where `may_keep` is not 0, a
   * backend may give an output as a buffer, which the host then owns, and leave its `data`
   * unwritten. Such a backend must also take its buffers as inputs. */
  int32_t (*may_keep)(const hxr_call* call, size_t output);
  void (*keep)(const hxr_call* call, size_t output, const hxr_buffer* buffer);
};

#endif
