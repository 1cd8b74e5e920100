/* A backend runs whole partitions of a graph on its devices.
 *
 *   open -> supports (each node) -> compile (each partition) -> instantiate (each shape) -> run
 *
 * Tensors between partitions are dense and row-major; layout and fusion inside one are the
 * backend's own affair. Instances are released before their program, and programs before their
 * device. A function that fails has made nothing, and leaves its arguments usable.
 */
#ifndef HEXRUN_ABI_DEVICE_H
#define HEXRUN_ABI_DEVICE_H

#include "hexrun/abi/op.h"

/* Each backend defines these for itself. */
typedef struct hxr_device hxr_device;
typedef struct hxr_program hxr_program;
typedef struct hxr_instance hxr_instance;

#define HXR_DEVICE_EMULATED 0x1u   /* Software stands in for the hardware. */
#define HXR_DEVICE_OWN_MEMORY 0x2u /* Tensors are copied in and out, so tiny partitions cost. */

/* Its `run` mostly waits for hardware. So the host may call it on a thread apart from its workers,
 * where it must not use `parallel_for`. */
#define HXR_DEVICE_WAITS 0x4u

#define HXR_DEVICE_HAS_F16 0x8u /* It heeds HXR_CONFIG_F16. */
#define HXR_DEVICE_INT16 0x10u  /* It rounds the operands of products to 16-bit integers. */
#define HXR_DEVICE_INT8 0x20u   /* It rounds operands, and maybe results, to 8-bit integers. */

/* It may lose its work and then start afresh, as a process does. If `instantiate` or `run` gives
 * HXR_ERROR_DEVICE, the host runs that request on the next devices, and the next one here again. */
#define HXR_DEVICE_RESTARTS 0x40u

typedef struct hxr_device_info {
  uint32_t struct_size;
  uint32_t flags;
  const char* name; /* The backend's name, alone or with a suffix: "x86", "gpu:0", "gpu:emu". */
  const char* description;
  const char* unavailable; /* Why it cannot be opened; NULL if it can. */
} hxr_device_info;

typedef void (*hxr_device_sink)(void* context, const hxr_device_info* info);

#define HXR_CONFIG_NO_FUSION 0x1u /* Run each node by itself, where the hardware allows. */
#define HXR_CONFIG_F16 0x2u       /* Inside a partition, f32 tensors may be stored as f16. */

typedef void (*hxr_bytes_sink)(void* context, const void* bytes, size_t size);

/* Keeps what is slow to make, such as compiled kernels, from one process to the next. A key is any
 * bytes, and must hold all that the entry depends on. Neither function can fail: an entry that is
 * missing or damaged is a miss. Any thread may call them. */
typedef struct hxr_cache hxr_cache;
struct hxr_cache {
  uint32_t struct_size;

  /* Calls `sink` once for a hit, and not at all for a miss. */
  void (*load)(const hxr_cache* cache, const void* key, size_t key_size, hxr_bytes_sink sink,
               void* context);
  void (*store)(const hxr_cache* cache, const void* key, size_t key_size, const void* bytes,
                size_t size);
};

typedef struct hxr_device_config {
  uint32_t struct_size;
  uint32_t flags;
  const char* name; /* One that `enumerate` gave. */

  /* The user's options for this backend. Refuse an unknown one with HXR_ERROR_USAGE. */
  size_t num_options;
  const char* const* option_keys;
  const char* const* option_values;

  const hxr_cache* cache; /* Outlives the device. */
} hxr_device_config;

typedef void (*hxr_unit_sink)(void* context, const hxr_unit* unit);

/* Every function is required, unless it says otherwise. All may be called from several threads at
 * once, but never two on one instance. */
typedef struct hxr_backend {
  uint32_t struct_size;

  /* 0 for a backend that is used only when it is asked for. The others follow every list of
   * devices, the lowest first. */
  uint32_t fallback_order;

  const char* name;
  const char* alias; /* Another name for it, or NULL. */

  /* Whether it takes this primitive or composite in any form. It must not need the driver. An
   * operator of the domain "base" keeps its operands, attributes and meaning in all of ABI 1. */
  int32_t (*knows)(const char* domain, const hxr_op* op);

  /* Reports each device, the best first, and at least one even if that is unavailable. Open the
   * driver here or later, never when the plugin loads. */
  hxr_status (*enumerate)(hxr_device_sink sink, void* context);

  hxr_status (*open)(const hxr_device_config* config, hxr_device** device);
  void (*close)(hxr_device* device);

  /* HXR_OK, or HXR_ERROR_UNSUPPORTED with the reason as its message. It is asked only about
   * operators that it `knows`. It may follow the node's links, though the graph may seem to end
   * beyond the 64 nearest nodes. Accepting a node promises to run it at every size that its unknown
   * extents can take. */
  hxr_status (*supports)(hxr_device* device, const hxr_node* node);

  /* Fuses, and packs weights, once. The partition is a graph of its own, whose outputs are distinct
   * and each made by one of its nodes. It outlives the program, but its constants can be loaded
   * only during this call. The program is then immutable. After HXR_ERROR_UNSUPPORTED or
   * HXR_ERROR_INTERNAL, the host offers the nodes to the next devices. */
  hxr_status (*compile)(hxr_device* device, const hxr_graph* partition, hxr_program** program);

  /* Plans for one set of shapes, and says how much scratch memory `run` needs. `values` has a
   * tensor for each value's id. Extents are all known, but for the outputs of HXR_OP_DATA_SIZED
   * nodes, which are always the partition's outputs and are never read inside it. `data` is set for
   * the `shape_inputs` of each node, and holds for every run. Copy what you keep. */
  hxr_status (*instantiate)(const hxr_program* program, const hxr_tensor* const* values,
                            hxr_instance** instance, size_t* scratch_bytes);

  /* The call's inputs and outputs are the partition's, in order. After a failure the outputs are
   * unspecified, and the instance must still work. */
  hxr_status (*run)(hxr_instance* instance, const hxr_call* call);

  void (*release_instance)(hxr_instance* instance);
  void (*release_program)(hxr_program* program);

  /* Optional. Reports the groups of nodes that a user would know by one name, such as a whole
   * network that it has recognised, for `explain`. Their times are 0. */
  hxr_status (*list_units)(const hxr_program* program, hxr_unit_sink sink, void* context);
} hxr_backend;

#endif
