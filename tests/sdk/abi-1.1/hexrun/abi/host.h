/* The services that the host lends to a plugin. The table lives as long as the process, and every
 * function may be called from any thread. */
#ifndef HEXRUN_ABI_HOST_H
#define HEXRUN_ABI_HOST_H

#include "hexrun/abi/graph.h"

/* One piece of a parallel loop. It cannot fail: check first. */
typedef void (*hxr_task)(void* context, size_t index, size_t worker);

typedef struct hxr_host {
  uint32_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor;

  /* Records why the current call fails, and returns `status`: `return host->fail(...)`. The host
   * adds the file's or the node's name, where it knows which one is at fault. */
  hxr_status (*fail)(hxr_status status, const char* message);

  /* The message of this thread's last failure, valid until its next. */
  const char* (*last_error)(void);

  /* Tells the user what they should know, as when a device steps down. */
  void (*notice)(const char* message);

  /* For weights and other long-lived memory: aligned to 64 bytes, and on huge pages where the
   * system has them. NULL if there is no memory. */
  void* (*allocate)(size_t bytes);
  void (*deallocate)(void* memory);

  /* The number of threads of the session that is calling. It never changes for a device. */
  size_t (*num_workers)(void);

  /* Calls `task` for each index below `count`, and returns when all are done. `worker` is below
   * `num_workers()`, and no two tasks of one loop hold the same one at once, so it can choose
   * scratch memory. A worker tends to get neighbouring indices. A loop costs a few microseconds. */
  void (*parallel_for)(size_t count, hxr_task task, void* context);

  /* Gives a constant's elements, reading or computing them now if need be. Ask while a graph is
   * lowered, offered or compiled; the tensor stays valid until it is released. Release what you
   * have packed: that is what frees the memory. Releasing NULL does nothing. */
  hxr_status (*load_constant)(const hxr_value* value, const hxr_tensor** tensor);
  void (*release_constant)(const hxr_tensor* tensor);
} hxr_host;

#endif
