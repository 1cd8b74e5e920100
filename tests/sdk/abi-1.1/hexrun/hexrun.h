/* The C API for applications: find the plugins, load a model, make a session, run it.
 *
 * Every object is immutable once made, so any thread may use it, and objects may be released in
 * any order: each keeps alive what it needs. Releasing NULL does nothing. A function that fails
 * makes nothing, and leaves its arguments usable. Options may be NULL, for the defaults.
 *
 * Reports are JSON documents, described in `schemas/`, and are freed with `hxr_report_release`.
 */
#ifndef HEXRUN_HEXRUN_H
#define HEXRUN_HEXRUN_H

#include "hexrun/abi/types.h"

typedef struct hxr_runtime hxr_runtime;
typedef struct hxr_model hxr_model;
typedef struct hxr_session hxr_session;
typedef struct hxr_result hxr_result;

/* A model's input or output. It lives as long as the object that gave it. */
typedef struct hxr_port {
  uint32_t struct_size;
  const char* name;
  const hxr_tensor* tensor; /* A model's has no `data`, and may be partly unknown or a mere hint. */
} hxr_port;

HXR_EXPORT const char* hxr_version(void);

/* Why this thread's last call failed. Valid until its next call. */
HXR_EXPORT const char* hxr_last_error(void);

/* Redirects the whole process's notices, which come one at a time and on any thread. NULL restores
 * the default, which writes them to stderr. */
typedef void (*hxr_notice_sink)(void* context, const char* message);
HXR_EXPORT void hxr_set_notice_sink(hxr_notice_sink sink, void* context);

HXR_EXPORT void hxr_report_release(char* report);

/* Runtimes ----------------------------------------------------------------------------------- */

/* Plugins are searched for in this order: the files, the folders, the folders of
 * HEXRUN_PLUGIN_PATH, and `hexrun-plugins` beside the library. A named file that cannot be used is
 * an error. One that is found in a folder is a notice. */
typedef struct hxr_runtime_options {
  uint32_t struct_size;
  size_t num_plugin_files;
  const char* const* plugin_files;
  size_t num_plugin_folders;
  const char* const* plugin_folders;

  /* A plugin that is slow to load is a file `NAME.extra.so`. The search passes it by, unless NAME
   * is among these. */
  size_t num_extras;
  const char* const* extras;
} hxr_runtime_options;

HXR_EXPORT hxr_status hxr_runtime_create(const hxr_runtime_options* options, hxr_runtime** runtime);
HXR_EXPORT void hxr_runtime_release(hxr_runtime* runtime);

/* `topic` is "plugins", "devices" or "ops". */
HXR_EXPORT hxr_status hxr_runtime_report(const hxr_runtime* runtime, const char* topic,
                                         char** report);

/* Models ------------------------------------------------------------------------------------- */

typedef struct hxr_model_options {
  uint32_t struct_size;

  /* The weight file, where the format keeps one and cannot find it by its name. */
  const char* params;
} hxr_model_options;

/* `path` is a file, or a folder that holds one model. The files are mapped: while the model or a
 * session of it lives, replace them by renaming, never by writing into them. */
HXR_EXPORT hxr_status hxr_model_load(const hxr_runtime* runtime, const char* path,
                                     const hxr_model_options* options, hxr_model** model);

/* Copies what it needs. `folder` holds the other files that the model names, and may be NULL. */
HXR_EXPORT hxr_status hxr_model_load_memory(const hxr_runtime* runtime, const void* bytes,
                                            size_t size, const char* folder,
                                            const hxr_model_options* options, hxr_model** model);
HXR_EXPORT void hxr_model_release(hxr_model* model);

HXR_EXPORT size_t hxr_model_num_inputs(const hxr_model* model);
HXR_EXPORT const hxr_port* hxr_model_input(const hxr_model* model, size_t index);

/* Fails with a message that lists the model's inputs. */
HXR_EXPORT hxr_status hxr_model_find_input(const hxr_model* model, const char* name, size_t* index);

/* Describes the model, even one with unsupported operators. `types` is NULL, or has an entry for
 * each input: NULL, or the shape for which to count MACs. */
HXR_EXPORT hxr_status hxr_model_inspect(const hxr_model* model, const hxr_tensor* const* types,
                                        char** report);

/* Sessions ----------------------------------------------------------------------------------- */

#define HXR_SESSION_NO_OPTIMIZE 0x1u /* No graph rewrites and no fusion. */
#define HXR_SESSION_NO_FALLBACK 0x2u /* Fail if a node would leave the listed devices. */
#define HXR_SESSION_ISOLATE 0x4u     /* Isolate the backends of the listed and pinned devices. */

/* Gives a device to one node, or else to all the nodes of an operator, by the model's names for
 * them. The session fails if that device declines. It need not be among the listed ones. */
typedef struct hxr_pin {
  uint32_t struct_size;
  const char* node; /* NULL for an operator's pin. */
  const char* op;
  const char* device;
} hxr_pin;

typedef struct hxr_session_options {
  uint32_t struct_size;
  uint32_t flags;

  /* In order of preference, with commas between. NULL lists the first fallback: the tuned CPU
   * backend, where it is installed. "auto", alone, times the real devices on the first run's
   * inputs, and takes the fastest; the cache remembers which that was. */
  const char* devices;

  uint32_t threads;       /* 0: as many as the process may use. */
  uint32_t cached_shapes; /* How many sets of shapes each request keeps planned. 0: 16. */
  size_t num_fetches;
  const char* const* fetches; /* Inner tensors, which follow the model's own outputs. */
  size_t num_device_options;
  const char* const* device_options; /* Each "BACKEND.KEY=VALUE". */

  /* NULL or "fp32" computes as the model is written. "fp16" stores halves, on devices that can.
   * "int8" quantises the products that gain by it. */
  const char* precision;

  /* For int8: some tensors' names, and for each its least and then its greatest element. The range
   * of any other is measured on each run. */
  size_t num_ranges;
  const char* const* range_names;
  const double* ranges;

  /* For compiled kernels. NULL is `hexrun/compiled` in the user's cache folder; "" keeps none. */
  const char* cache_folder;

  size_t num_pins;
  const hxr_pin* const* pins;

  /* In bytes; 0 is none. It counts the host's memory for packed weights, scratch and tensors, in
   * all runs and live results together. Beyond it, a call fails with HXR_ERROR_MEMORY. */
  size_t memory_limit;

  /* Devices, with commas between, whose backends are isolated: each runs in a worker process. If
   * that crashes or hangs, the request finishes on the next devices, and a new worker starts. */
  const char* isolated;
  uint64_t isolation_timeout_ms; /* Of one partition's run in a worker. 0: 30 seconds. */

  /* Since ABI 1.1. A run that takes longer fails with HXR_ERROR_CANCELLED; 0 is no limit. */
  uint64_t timeout_ms;

  /* Since ABI 1.1. As in `hxr_run_options`, but it stops the making of the session. */
  int32_t (*cancelled)(void* context);
  void* context;
} hxr_session_options;

/* Compiles the model. Release the model afterwards, so that its weights exist only once. */
HXR_EXPORT hxr_status hxr_session_create(const hxr_model* model, const hxr_session_options* options,
                                         hxr_session** session);
HXR_EXPORT void hxr_session_release(hxr_session* session);

/* Reports the partitions, and why each node is where it is, without running anything. `inputs` is
 * NULL, or as for a run: then shapes and MACs are those of these inputs. */
HXR_EXPORT hxr_status hxr_session_explain(const hxr_session* session,
                                          const hxr_tensor* const* inputs, size_t num_inputs,
                                          char** report);

#define HXR_RUN_REPORT 0x1u  /* Keep the placement, for `hxr_result_report`. */
#define HXR_RUN_PROFILE 0x2u /* Keep the time of each kernel as well. */

/* An f32 output may stay on the device that made it, with a `buffer` and no `data`. While its
 * result lives, it can be read, or be an input of any session. */
#define HXR_RUN_KEEP_ON_DEVICE 0x4u

/* For testing a backend: fails if one writes to its inputs, or just outside its outputs or scratch.
 */
#define HXR_RUN_GUARD 0x8u

typedef struct hxr_run_options {
  uint32_t struct_size;
  uint32_t flags;

  /* Optional. Is polled often, from several threads at once; not 0 stops the run. */
  int32_t (*cancelled)(void* context);
  void* context;
} hxr_run_options;

/* Blocks until the outputs are ready. `inputs` are in the model's order, and are only read. Any
 * number of threads may run one session at once, each with shapes of its own. */
HXR_EXPORT hxr_status hxr_session_run(const hxr_session* session, const hxr_tensor* const* inputs,
                                      size_t num_inputs, const hxr_run_options* options,
                                      hxr_result** result);

/* Results ------------------------------------------------------------------------------------ */

HXR_EXPORT size_t hxr_result_num_outputs(const hxr_result* result);

/* NULL if there is no such output. The elements are the result's alone, and may be written. */
HXR_EXPORT const hxr_port* hxr_result_output(const hxr_result* result, size_t index);
HXR_EXPORT hxr_status hxr_result_report(const hxr_result* result, char** report);
HXR_EXPORT void hxr_result_release(hxr_result* result);

#endif
