/* A backend runs whole partitions of a graph on its devices.
 *
 *   open -> supports (each node) -> compile (each partition) -> instantiate (each shape) -> run
 *
 * For a package, `save` follows `compile`, and in a later process `load` takes the place of both.
 *
 * Tensors between partitions are dense and row-major; layout and fusion inside one are the
 * backend's own affair. Instances are released before their program, and programs before their
 * device. A function that fails has made nothing, and leaves its arguments usable.
 */
#ifndef HEXRUN_ABI_DEVICE_H
#define HEXRUN_ABI_DEVICE_H

#include "hexrun/abi/blob.h"
#include "hexrun/abi/op.h"
#include "hexrun/abi/tuner.h"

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
#define HXR_DEVICE_INT16 0x10u  /* It rounds the operands of GEMMs to 16-bit integers. */
#define HXR_DEVICE_INT8 0x20u   /* It rounds operands, and maybe results, to 8-bit integers. */

/* It may lose its work and start afresh, as a process does. After HXR_ERROR_DEVICE from `supports`,
 * `instantiate` or `run`, that node or request goes to the next devices; later ones come here. */
#define HXR_DEVICE_RESTARTS 0x40u

/* Since ABI 1.2. The device "gpu" is the one with this flag that has the most `gflops`, of any
 * backend, and is never an emulated one. A list of devices passes over one that is emulated. */
#define HXR_DEVICE_GPU 0x80u

/* Since ABI 1.2. With this flag, `enumerate` may give a device as unavailable that can still be
 * opened with HXR_CONFIG_COMPILE_ONLY, so that a package is made where the hardware is absent. */
#define HXR_DEVICE_CROSS_COMPILES 0x100u

/* Since ABI 1.2. A growing cache needs no new instance. This concerns a node that has
 * `growing_inputs` and several outputs, of which no node reads any but the first:
 * - Where those inputs are the partition's, their shapes and elements may differ from one `run` to
 *   the next. The host has checked with the operator's `infer` that the first output's type stays.
 * - The outputs after the first may be NULL in the call. Get each from `allocate_output` or, where
 *   `may_keep` allows it, give it as a buffer. */
#define HXR_DEVICE_GROWS_CACHES 0x200u

/* Since ABI 1.2. It asks for narrow tensors at its partitions' borders. Before it is offered a node
 * as the model has it, it is offered that node's narrow form, which `hxr_op_set.narrow` describes.
 * The conversions around the nodes that it takes run on the host, and are no fallback. At the
 * precision fp32 it is offered no form in f16. */
#define HXR_DEVICE_INT8_BORDERS 0x400u
#define HXR_DEVICE_F16_BORDERS 0x800u

/* Since ABI 1.2. `hxr_call.may_keep` then also allows outputs of any type, and those that only this
 * device's later partitions read. */
#define HXR_DEVICE_KEEPS_TENSORS 0x1000u

/* A device with any of these flags is taken to have a driver, which a `fork` breaks. Once such a
 * device has been found, the host makes no call to its backend in a child process. */
#define HXR_DEVICE_HAS_DRIVER (HXR_DEVICE_OWN_MEMORY | HXR_DEVICE_WAITS | HXR_DEVICE_RESTARTS)

typedef struct hxr_device_info {
  uint32_t struct_size;
  uint32_t flags;
  const char* name; /* The backend's name, alone or with a suffix: "x86", "gpu:0", "gpu:emu". */
  const char* description;
  const char* unavailable; /* Why it cannot be opened; NULL if it can. */

  /* Since ABI 1.2. An estimate of its fp32 speed in GFLOP/s, or 0 if there is none. It only ranks
   * devices, those of other backends among them. */
  uint64_t gflops;

  /* Since ABI 1.2. With HXR_DEVICE_WAITS, the most runs that a session gives it at once; 0 means 8.
   * The others wait in the host, in order of priority, so give the least that keeps it busy. */
  uint64_t queue_depth;
} hxr_device_info;

typedef void (*hxr_device_sink)(void* context, const hxr_device_info* info);

#define HXR_CONFIG_NO_FUSION 0x1u /* Run each node by itself, where the hardware allows. */
#define HXR_CONFIG_F16 0x2u       /* Inside a partition, f32 tensors may be stored as f16. */

/* Since ABI 1.2. The device is unavailable. It is only asked to compile and to save. */
#define HXR_CONFIG_COMPILE_ONLY 0x4u

typedef void (*hxr_bytes_sink)(void* context, const void* bytes, size_t size);

/* Keeps what is slow to make, such as compiled kernels, from one process to the next. A key is any
 * bytes, and must hold all that the entry depends on. Each backend has entries of its own. Neither
 * function can fail: an entry that is missing or damaged is a miss. Any thread may call them. A
 * package carries the entries that were used while it was made. */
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

  /* The user's options for this device. Refuse an unknown one with HXR_ERROR_USAGE. */
  size_t num_options;
  const char* const* option_keys;
  const char* const* option_values;

  const hxr_cache* cache; /* Outlives the device. */
} hxr_device_config;

typedef void (*hxr_unit_sink)(void* context, const hxr_unit* unit);

/* Since ABI 1.2. Zeroed by the host, and filled by `estimate`. A partition is taken to last
 *
 *   latency_ns + its nodes' compute_ns + the bytes of its inputs and outputs / bytes_per_second
 */
typedef struct hxr_estimate {
  uint32_t struct_size;
  uint64_t compute_ns;       /* Of this node, as one of many in a partition. */
  uint64_t latency_ns;       /* Of a partition with no work: the launch, and the link's delay. */
  uint64_t bytes_per_second; /* Of the link to the host; 0 if copies cost nothing. */
} hxr_estimate;

/* Since ABI 1.2. Ends a run that `submit` began. `failure` is NULL if it has succeeded. It returns
 * at once and calls nothing of the backend, so a driver's own thread may call it. */
typedef void (*hxr_completion)(void* context, const hxr_error* failure);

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
   * beyond the 64 nearest nodes. A node that it declines while extents are unknown is offered again
   * with those of a run. */
  hxr_status (*supports)(hxr_device* device, const hxr_node* node);

  /* Fuses, and packs weights, once. The partition is a graph of its own, whose outputs are distinct
   * and each made by one of its nodes. It outlives the program, but its constants can be loaded
   * only during this call. The program is then immutable. After HXR_ERROR_UNSUPPORTED or
   * HXR_ERROR_INTERNAL, the host offers the nodes to the next devices. Since ABI 1.2, a backend
   * that has `load` need not have this. */
  hxr_status (*compile)(hxr_device* device, const hxr_graph* partition, hxr_program** program);

  /* Plans for one set of shapes, and says how much scratch memory `run` needs. `values` has a
   * tensor for each value's id. Extents are all known, but for the outputs of HXR_OP_DATA_SIZED
   * nodes, which are always the partition's outputs and are never read inside it. `data` is set for
   * the `shape_inputs` of each node, and holds for every run. Copy what you keep. After
   * HXR_ERROR_UNSUPPORTED, requests of these shapes go to the next devices, and others come here.
   */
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

  /* Since ABI 1.2; optional. Times the candidate kernels of each unit that has several, whatever
   * the cache holds, and stores the winners there for the instances that are made later. The call
   * is as for `run`, but its outputs are discarded, and need not be made. The instance must still
   * run afterwards, even after a failure, and may use the winners. */
  hxr_status (*tune)(hxr_instance* instance, const hxr_call* call, const hxr_tuner* tuner);

  /* Since ABI 1.2; optional. Says how long a node that it supports would take on operands of these
   * shapes. It must not load a constant. Without it, or after HXR_ERROR_UNSUPPORTED, the host
   * compiles and times some parts of the model to find out. */
  hxr_status (*estimate)(hxr_device* device, const hxr_node* node, const hxr_tensor* const* inputs,
                         const hxr_tensor* const* outputs, hxr_estimate* estimate);

  /* Since ABI 1.2; optional, and for a device with HXR_DEVICE_WAITS. As `run`, but it need not wait
   * for the hardware. If it returns HXR_OK, it calls `done` exactly once, from any thread and maybe
   * before it returns; otherwise never. The call is the backend's until then, and any one thread at
   * a time may use it. `run` is still required, since the host may call either. */
  hxr_status (*submit)(hxr_instance* instance, const hxr_call* call, hxr_completion done,
                       void* context);

  /* Since ABI 1.2; optional. Names, for people, all that a blob depends on besides the plugin's
   * version: the chip, the driver and the options that matter. It lives as long as the device. */
  const char* (*target)(hxr_device* device);

  /* Since ABI 1.2; optional. Writes a blob from which `load` makes the same program. The
   * partition's constants can be loaded during this call. */
  hxr_status (*save)(const hxr_program* program, const hxr_blob_writer* writer);

  /* Since ABI 1.2; optional. As `compile`, but from a blob. `supports` must answer as it did when
   * the blob was made. After HXR_ERROR_UNSUPPORTED, the host says why and calls `compile`. */
  hxr_status (*load)(hxr_device* device, const hxr_graph* partition, const hxr_blob* blob,
                     hxr_program** program);

  /* Since ABI 1.2; optional, both or neither. Host memory that the device reaches without staging,
   * such as pinned pages, aligned to 64 bytes. It gives NULL if there is none. The host takes it
   * for the tensors that pass to and from the device, and keeps blocks for reuse. `run` must still
   * take any memory. All of it is given back before `close`. */
  void* (*allocate)(hxr_device* device, size_t bytes);
  void (*deallocate)(hxr_device* device, void* memory);

  /* Since ABI 1.2; optional, both or neither. Lets the device reach memory that the host has mapped
   * itself, from the start of a page. No other process can map what `allocate` gives, so a worker
   * pins the memory that it shares instead. After a failure, the host says why and still uses the
   * memory. All of it is unpinned before `close`. */
  hxr_status (*pin)(hxr_device* device, void* memory, size_t bytes);
  void (*unpin)(hxr_device* device, void* memory);
} hxr_backend;

#endif
