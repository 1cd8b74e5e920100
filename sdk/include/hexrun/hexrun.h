/* The C API for applications: find the plugins, load a model, make a session, run it.
 *
 * Every object but a stream is immutable once made, so any thread may use it. Objects may be
 * released in any order: each keeps alive what it needs. Releasing NULL does nothing. A function
 * that fails makes nothing, and leaves its arguments usable. Options may be NULL, for the defaults.
 *
 * Reports are JSON documents, described in `schemas/`, and are freed with `hxr_report_release`.
 */
#ifndef HEXRUN_HEXRUN_H
#define HEXRUN_HEXRUN_H

#include "hexrun/abi/builder.h"
#include "hexrun/abi/types.h"

typedef struct hxr_runtime hxr_runtime;
typedef struct hxr_model hxr_model;
typedef struct hxr_thread_pool hxr_thread_pool;
typedef struct hxr_session hxr_session;
typedef struct hxr_stream hxr_stream;
typedef struct hxr_result hxr_result;

/* The graph shows that each element of this output lies from 0 to 1, as after a softmax or a
 * sigmoid. Other scores need a softmax before they can be read as probabilities. */
#define HXR_PORT_PROBABILITIES 0x1u

/* A model's input or output. It lives as long as the object that gave it. */
typedef struct hxr_port {
  uint32_t struct_size;
  const char* name;
  const hxr_tensor* tensor; /* A model's has no `data`, and may be partly unknown or a mere hint. */
  uint64_t flags;           /* Since ABI 1.2. */
} hxr_port;

HXR_EXPORT const char* hxr_version(void);

/* Why this thread's last call failed. Valid until its next call. */
HXR_EXPORT const char* hxr_last_error(void);

/* Since ABI 1.2. The same failure with its parts, such as the node at fault. It is never NULL, and
 * is valid until this thread's next call. */
HXR_EXPORT const hxr_error* hxr_last_failure(void);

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

/* `path` is a file, or a folder that holds one model. The weights are read when a session is made,
 * which fails if their file has been written to since. A session then depends on no file, unless it
 * places the model anew: for a request that a GPU refuses, for "auto", or for a device that needs
 * fixed shapes. The file may have been deleted or replaced by then, but not written to. */
HXR_EXPORT hxr_status hxr_model_load(const hxr_runtime* runtime, const char* path,
                                     const hxr_model_options* options, hxr_model** model);

/* Copies what it needs. `folder` holds the other files that the model names, and may be NULL. */
HXR_EXPORT hxr_status hxr_model_load_memory(const hxr_runtime* runtime, const void* bytes,
                                            size_t size, const char* folder,
                                            const hxr_model_options* options, hxr_model** model);

/* Since ABI 1.2. Makes a model with no file. `fill` is called once, on this thread, and adds
 * inputs, constants, nodes and outputs to the builder as a format does. The operators may be of any
 * op set. If a function of the builder fails, `fill` returns its status. */
HXR_EXPORT hxr_status hxr_model_build(const hxr_runtime* runtime,
                                      hxr_status (*fill)(void* context, hxr_builder* builder),
                                      void* context, hxr_model** model);

HXR_EXPORT void hxr_model_release(hxr_model* model);

HXR_EXPORT size_t hxr_model_num_inputs(const hxr_model* model);
HXR_EXPORT const hxr_port* hxr_model_input(const hxr_model* model, size_t index);

/* Since ABI 1.2. The inputs that have a default, and so are not among those above. */
HXR_EXPORT size_t hxr_model_num_optional_inputs(const hxr_model* model);
HXR_EXPORT const hxr_port* hxr_model_optional_input(const hxr_model* model, size_t index);

/* Finds no optional input. Fails with a message that lists the model's inputs. */
HXR_EXPORT hxr_status hxr_model_find_input(const hxr_model* model, const char* name, size_t* index);

/* Describes the model, even one with unsupported operators. `types` is NULL, or has an entry for
 * each input: NULL, or the shape for which to count MACs. */
HXR_EXPORT hxr_status hxr_model_inspect(const hxr_model* model, const hxr_tensor* const* types,
                                        char** report);

/* Sessions ----------------------------------------------------------------------------------- */

/* Since ABI 1.2. Threads for several sessions, whose runs together use no more than `threads` and
 * take turns. 0 is as many as the process may use. */
HXR_EXPORT hxr_status hxr_thread_pool_create(uint32_t threads, hxr_thread_pool** pool);
HXR_EXPORT void hxr_thread_pool_release(hxr_thread_pool* pool);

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

  /* In order of preference, with commas between. For a package, NULL and "default" list its own
   * devices. Otherwise "default" is "cpu", and NULL lists the first fallback: the tuned CPU
   * backend, where it is installed. "gpu" is the best real GPU of any backend. One entry may be
   * "A+B", whose devices share the runs and the samples of a batch. "auto", alone, measures the
   * real devices on the first run's inputs, and takes the fastest mix of them; the cache remembers
   * which that was. */
  const char* devices;

  uint32_t threads;       /* 0: as many as the process may use. */
  uint32_t cached_shapes; /* How many plans, and compiled deferred subgraphs, are kept. 0: 16. */
  size_t num_fetches;
  const char* const* fetches; /* Inner tensors, which follow the model's own outputs. */
  size_t num_device_options;
  const char* const* device_options; /* Each "BACKEND.KEY=VALUE" or "DEVICE.KEY=VALUE". */

  /* NULL computes as the model is written, but a device that has only integer arithmetic uses that,
   * with a notice. "fp32" gives such a device no work. "fp16" stores tensors in 16 bits, on devices
   * that can. "int8" quantises the convolutions and matmuls that gain by it. */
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

  /* After this long with no answer, an isolated or a shared device has hung. 0: 30 seconds. */
  uint64_t isolation_timeout_ms;

  /* Since ABI 1.1. A run that takes longer fails with HXR_ERROR_CANCELLED; 0 is no limit. */
  uint64_t timeout_ms;

  /* Since ABI 1.1. As in `hxr_run_options`, but it stops the making of the session. */
  int32_t (*cancelled)(void* context);
  void* context;

  /* Since ABI 1.2. If it is not NULL, it takes the place of `threads`. */
  const hxr_thread_pool* thread_pool;

  /* Since ABI 1.2. The sizes of batch that the devices are given. A run's batch is split into
   * these, and its last part is padded, wherever the graph provably treats its samples apart. */
  size_t num_buckets;
  const int64_t* buckets;
} hxr_session_options;

/* Compiles the model. Release the model afterwards, so that its weights exist only once. */
HXR_EXPORT hxr_status hxr_session_create(const hxr_model* model, const hxr_session_options* options,
                                         hxr_session** session);
HXR_EXPORT void hxr_session_release(hxr_session* session);

/* Since ABI 1.2. Compiles the model as a session would, and writes a package, which
 * `hxr_model_load` reads. The file appears whole or not at all. `shapes` has `num_shapes` sets of
 * types, each with one for every input, for the devices that need fixed shapes.
 *
 * A session of a package takes from it the options that it is not given: the devices and their
 * options, the precision and the buckets. It reads the file for as long as it lives, so replace
 * that only by renaming another over it. */
HXR_EXPORT hxr_status hxr_model_compile(const hxr_model* model, const hxr_session_options* options,
                                        const hxr_tensor* const* shapes, size_t num_shapes,
                                        const char* path, char** report);

/* Since ABI 1.2. A result whose one output is an uninitialised tensor of that type, for inputs and
 * bound outputs. It is in host memory that the first listed device reaches without staging, if that
 * device has such memory. */
HXR_EXPORT hxr_status hxr_session_allocate(const hxr_session* session, const hxr_tensor* type,
                                           hxr_result** result);

/* Reports the partitions, and why each node is where it is, without running anything. `inputs` is
 * NULL, or as for a run: then shapes and MACs are those of these inputs. */
HXR_EXPORT hxr_status hxr_session_explain(const hxr_session* session,
                                          const hxr_tensor* const* inputs, size_t num_inputs,
                                          char** report);

/* Since ABI 1.2. As `hxr_session_explain`, and adds what the partitions cost and which operators
 * the devices lack most. For that it runs the model on `inputs` a few times, unless the cache has
 * the figures or a device is emulated. "auto" first chooses its devices for these inputs. */
HXR_EXPORT hxr_status hxr_session_predict(const hxr_session* session,
                                          const hxr_tensor* const* inputs, size_t num_inputs,
                                          char** report);

#define HXR_RUN_REPORT 0x1u  /* Keep the placement, for `hxr_result_report`. */
#define HXR_RUN_PROFILE 0x2u /* Keep the time of each kernel as well. */

/* An output may stay on the device that made it, with a `buffer` and no `data`. While its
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

  /* Since ABI 1.2. The caller's own memory for some outputs, which the result then points to. Each
   * port names an output, and its tensor must have that output's type and shape, and overlap no
   * input and no other output. After a failure its elements are unspecified. */
  size_t num_bound_outputs;
  const hxr_port* const* bound_outputs;

  /* Since ABI 1.2. Of the runs that wait for a device, one with the highest priority goes next, and
   * of those the oldest. It may be negative. Work that has begun is not interrupted. */
  int64_t priority;
} hxr_run_options;

/* Blocks until the outputs are ready. `inputs` are in the model's order, and are only read. Its
 * optional inputs may follow, with NULL for those that keep their defaults; the first run that
 * feeds a set of them compiles the model for it. Any number of threads may run one session at once,
 * each with shapes of its own. */
HXR_EXPORT hxr_status hxr_session_run(const hxr_session* session, const hxr_tensor* const* inputs,
                                      size_t num_inputs, const hxr_run_options* options,
                                      hxr_result** result);

/* Since ABI 1.2. Is given either a failure, which is valid during the call, or a result, which it
 * must release. It may start other runs and release the session. */
typedef void (*hxr_run_callback)(void* context, const hxr_error* failure, hxr_result* result);

/* Since ABI 1.2. As `hxr_session_run`, but it returns once it has checked its arguments. The run
 * holds no thread while it is queued, nor while a device works whose backend has `submit`. If this
 * returns HXR_OK, `callback` is called exactly once, on another thread; otherwise never. The
 * inputs' elements and offsets, the bound outputs' memory and `options->context` must last until
 * then. To cancel, make `options->cancelled` answer 1: the callback then gets HXR_ERROR_CANCELLED,
 * unless the run has already ended. */
HXR_EXPORT hxr_status hxr_session_run_async(const hxr_session* session,
                                            const hxr_tensor* const* inputs, size_t num_inputs,
                                            const hxr_run_options* options,
                                            hxr_run_callback callback, void* context);

/* Since ABI 1.2. */
typedef struct hxr_tune_options {
  uint32_t struct_size;
  int32_t (*cancelled)(void* context); /* Optional. As in `hxr_run_options`. */

  /* Optional. Is called on any thread, one call at a time. `total` grows with each partition. */
  void (*progress)(void* context, size_t done, size_t total);
  void* context;
} hxr_tune_options;

/* Since ABI 1.2. Runs the model once, and on the way has each device time its candidate kernels at
 * these shapes. The winners are kept in the cache, for the sessions that are made later. Fails if
 * the cache cannot be written, or if the session has the device "auto" or an isolated one. */
HXR_EXPORT hxr_status hxr_session_tune(const hxr_session* session, const hxr_tensor* const* inputs,
                                       size_t num_inputs, const hxr_tune_options* options,
                                       char** report);

/* Streams, since ABI 1.2 --------------------------------------------------------------------- */

/* A stream runs a recurrent model step by step, and keeps its states between the steps: a language
 * model's KV cache, for example. A state is an input that is fed an output of the step before. It
 * starts empty if it grows, and otherwise at zero, and it stays in its device's memory.
 *
 * A session serves any number of streams at once. One stream serves one call at a time, and a
 * second fails with HXR_ERROR_USAGE. A call that fails leaves the stream as it was. */

/* Each `*` stands for any text, and for the same text in both names. An input that has no such
 * output stays an ordinary input, but at least one must have it. */
typedef struct hxr_state {
  uint32_t struct_size;
  const char* input;  /* Such as "past_key_values.*". */
  const char* output; /* Such as "present.*". */
} hxr_state;

HXR_EXPORT hxr_status hxr_stream_create(const hxr_session* session, const hxr_state* const* states,
                                        size_t num_states, hxr_stream** stream);
HXR_EXPORT void hxr_stream_release(hxr_stream* stream);

/* The model's inputs that are not states, in the model's order. */
HXR_EXPORT size_t hxr_stream_num_inputs(const hxr_stream* stream);
HXR_EXPORT const hxr_port* hxr_stream_input(const hxr_stream* stream, size_t index);

/* As `hxr_session_run`, but neither the inputs nor the result has the states. */
HXR_EXPORT hxr_status hxr_stream_run(hxr_stream* stream, const hxr_tensor* const* inputs,
                                     size_t num_inputs, const hxr_run_options* options,
                                     hxr_result** result);

/* The extent of the axis along which the states have grown, or 0 if none has. */
HXR_EXPORT hxr_status hxr_stream_length(const hxr_stream* stream, int64_t* length);

/* Forgets all but the first `length` places. Fails if a state does not grow, since such a state
 * does not hold its own past. */
HXR_EXPORT hxr_status hxr_stream_cut(hxr_stream* stream, int64_t length);

/* Forgets every state, so that the next run is a first one. */
HXR_EXPORT hxr_status hxr_stream_reset(hxr_stream* stream);

/* Makes a stream that goes on from the same states. They are copied only when the two diverge. */
HXR_EXPORT hxr_status hxr_stream_copy(const hxr_stream* stream, hxr_stream** copy);

/* Copies out the states that have a value, under their inputs' names. */
HXR_EXPORT hxr_status hxr_stream_states(const hxr_stream* stream, hxr_result** states);

/* Copies values into some states. Each port has the name of a state's input. */
HXR_EXPORT hxr_status hxr_stream_set_states(hxr_stream* stream, const hxr_port* const* states,
                                            size_t num_states);

/* Results ------------------------------------------------------------------------------------ */

HXR_EXPORT size_t hxr_result_num_outputs(const hxr_result* result);

/* NULL if there is no such output. The elements are the result's alone, and may be written. */
HXR_EXPORT const hxr_port* hxr_result_output(const hxr_result* result, size_t index);

/* Since ABI 1.2. A result with just that output. The two share its elements, and the new one keeps
 * no other output's memory. */
HXR_EXPORT hxr_status hxr_result_select(const hxr_result* result, size_t index,
                                        hxr_result** selected);

HXR_EXPORT hxr_status hxr_result_report(const hxr_result* result, char** report);
HXR_EXPORT void hxr_result_release(hxr_result* result);

#endif
