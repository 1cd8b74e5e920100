/* A kernel computes one operator on plain tensors in the host's memory.
 *
 * An operator's definition may carry one, which the host uses to fold constants and to evaluate
 * shapes. `hexrun/sdk/kernel_backend.hpp` makes a backend out of kernels.
 */
#ifndef HEXRUN_ABI_KERNEL_H
#define HEXRUN_ABI_KERNEL_H

#include "hexrun/abi/call.h"

/* Only `run` is required. Every function may be called from several threads at once. */
typedef struct hxr_kernel {
  uint32_t struct_size;

  /* HXR_OK, or HXR_ERROR_UNSUPPORTED with the reason as its message. */
  hxr_status (*supports)(const hxr_node* node);

  /* Prepares what does not depend on shapes. The node outlives the state. After a failure there is
   * no state, and `destroy` is not called. */
  hxr_status (*create)(const hxr_node* node, void** state);

  /* The shapes have passed the operator's `infer`. Indices that come from data have not been
   * checked. The state is shared by concurrent runs, so it is only read. */
  hxr_status (*run)(const void* state, const hxr_node* node, const hxr_call* call);

  void (*destroy)(void* state);
} hxr_kernel;

#endif
