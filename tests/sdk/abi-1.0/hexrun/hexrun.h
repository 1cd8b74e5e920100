/* ABI 1.0 as it was frozen, without its comments. Never edit it. */
#ifndef HEXRUN_HEXRUN_H
#define HEXRUN_HEXRUN_H

#include "hexrun/types.h"

typedef struct hxr_runtime hxr_runtime;
typedef struct hxr_model hxr_model;
typedef struct hxr_session hxr_session;
typedef struct hxr_result hxr_result;
typedef struct hxr_port {
  uint32_t struct_size;
  const char* name;
  const hxr_tensor* tensor;
} hxr_port;

HXR_EXPORT const char* hxr_version(void);
HXR_EXPORT const char* hxr_last_error(void);
typedef void (*hxr_notice_sink)(void* context, const char* message);
HXR_EXPORT void hxr_set_notice_sink(hxr_notice_sink sink, void* context);
HXR_EXPORT void hxr_report_release(char* report);
typedef struct hxr_runtime_options {
  uint32_t struct_size;
  size_t num_plugin_files;
  const char* const* plugin_files;
  size_t num_plugin_folders;
  const char* const* plugin_folders;
  size_t num_extras;
  const char* const* extras;
} hxr_runtime_options;

HXR_EXPORT hxr_status hxr_runtime_create(const hxr_runtime_options* options, hxr_runtime** runtime);
HXR_EXPORT void hxr_runtime_release(hxr_runtime* runtime);
HXR_EXPORT hxr_status hxr_runtime_report(const hxr_runtime* runtime, const char* topic,
                                         char** report);
typedef struct hxr_model_options {
  uint32_t struct_size;
  const char* params;
} hxr_model_options;

HXR_EXPORT hxr_status hxr_model_load(const hxr_runtime* runtime, const char* path,
                                     const hxr_model_options* options, hxr_model** model);
HXR_EXPORT hxr_status hxr_model_load_memory(const hxr_runtime* runtime, const void* bytes,
                                            size_t size, const char* folder,
                                            const hxr_model_options* options, hxr_model** model);
HXR_EXPORT void hxr_model_release(hxr_model* model);
HXR_EXPORT size_t hxr_model_num_inputs(const hxr_model* model);
HXR_EXPORT const hxr_port* hxr_model_input(const hxr_model* model, size_t index);
HXR_EXPORT hxr_status hxr_model_find_input(const hxr_model* model, const char* name, size_t* index);
HXR_EXPORT hxr_status hxr_model_inspect(const hxr_model* model, const hxr_tensor* const* types,
                                        char** report);
#define HXR_SESSION_NO_OPTIMIZE 0x1u
#define HXR_SESSION_NO_FALLBACK 0x2u
#define HXR_SESSION_ISOLATE 0x4u
typedef struct hxr_pin {
  uint32_t struct_size;
  const char* node;
  const char* op;
  const char* device;
} hxr_pin;

typedef struct hxr_session_options {
  uint32_t struct_size;
  uint32_t flags;
  const char* devices;
  uint32_t threads;
  uint32_t cached_shapes;
  size_t num_fetches;
  const char* const* fetches;
  size_t num_device_options;
  const char* const* device_options;
  const char* precision;
  size_t num_ranges;
  const char* const* range_names;
  const double* ranges;
  const char* cache_folder;
  size_t num_pins;
  const hxr_pin* const* pins;
  size_t memory_limit;
  const char* isolated;
  uint64_t isolation_timeout_ms;
} hxr_session_options;

HXR_EXPORT hxr_status hxr_session_create(const hxr_model* model, const hxr_session_options* options,
                                         hxr_session** session);
HXR_EXPORT void hxr_session_release(hxr_session* session);
HXR_EXPORT hxr_status hxr_session_explain(const hxr_session* session,
                                          const hxr_tensor* const* inputs, size_t num_inputs,
                                          char** report);
#define HXR_RUN_REPORT 0x1u
#define HXR_RUN_PROFILE 0x2u
#define HXR_RUN_KEEP_ON_DEVICE 0x4u
#define HXR_RUN_GUARD 0x8u
typedef struct hxr_run_options {
  uint32_t struct_size;
  uint32_t flags;
  int32_t (*cancelled)(void* context);
  void* context;
} hxr_run_options;

HXR_EXPORT hxr_status hxr_session_run(const hxr_session* session, const hxr_tensor* const* inputs,
                                      size_t num_inputs, const hxr_run_options* options,
                                      hxr_result** result);
HXR_EXPORT size_t hxr_result_num_outputs(const hxr_result* result);
HXR_EXPORT const hxr_port* hxr_result_output(const hxr_result* result, size_t index);
HXR_EXPORT hxr_status hxr_result_report(const hxr_result* result, char** report);
HXR_EXPORT void hxr_result_release(hxr_result* result);
#endif
