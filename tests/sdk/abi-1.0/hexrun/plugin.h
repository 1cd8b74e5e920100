/* ABI 1.0 as it was frozen, without its comments. Never edit it. */
#ifndef HEXRUN_PLUGIN_H
#define HEXRUN_PLUGIN_H

#include "hexrun/types.h"

typedef struct hxr_node hxr_node;
typedef struct hxr_op hxr_op;
#define HXR_VALUE_CONSTANT 0x1u
#define HXR_VALUE_OUTPUT 0x2u
typedef struct hxr_value {
  uint32_t struct_size;
  uint32_t flags;
  size_t id;
  const char* name;
  const hxr_tensor* type;
  const hxr_node* producer;
  size_t num_users;
  const hxr_node* const* users;
  const double* range;
} hxr_value;

typedef int32_t hxr_attribute_kind;
#define HXR_ATTRIBUTE_INTS 1
#define HXR_ATTRIBUTE_FLOATS 2
#define HXR_ATTRIBUTE_STRINGS 3
#define HXR_ATTRIBUTE_TENSOR 4
#define HXR_ATTRIBUTE_GRAPH 5
typedef struct hxr_attribute {
  uint32_t struct_size;
  hxr_attribute_kind kind;
  const char* name;
  size_t count;
  const void* data;
} hxr_attribute;

struct hxr_node {
  uint32_t struct_size;
  int32_t version;
  const char* domain;
  const char* op;
  const char* name;
  const hxr_op* definition;
  size_t num_inputs;
  const hxr_value* const* inputs;
  size_t num_outputs;
  const hxr_value* const* outputs;
  size_t num_attributes;
  const hxr_attribute* const* attributes;
};

typedef struct hxr_graph {
  uint32_t struct_size;
  size_t num_nodes;
  const hxr_node* const* nodes;
  size_t num_inputs;
  const hxr_value* const* inputs;
  size_t num_outputs;
  const hxr_value* const* outputs;
  size_t num_values;
} hxr_graph;

typedef void (*hxr_task)(void* context, size_t index, size_t worker);
typedef struct hxr_host {
  uint32_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor;
  hxr_status (*fail)(hxr_status status, const char* message);
  const char* (*last_error)(void);
  void (*notice)(const char* message);
  void* (*allocate)(size_t bytes);
  void (*deallocate)(void* memory);
  size_t (*num_workers)(void);
  void (*parallel_for)(size_t count, hxr_task task, void* context);
  hxr_status (*load_constant)(const hxr_value* value, const hxr_tensor** tensor);
  void (*release_constant)(const hxr_tensor* tensor);
} hxr_host;

typedef struct hxr_node_spec {
  uint32_t struct_size;
  int32_t version;
  const char* domain;
  const char* op;
  const char* name;
  size_t num_inputs;
  const hxr_value* const* inputs;
  size_t num_outputs;
  const char* const* output_names;
  size_t num_attributes;
  const hxr_attribute* const* attributes;
} hxr_node_spec;

typedef struct hxr_builder hxr_builder;
struct hxr_builder {
  uint32_t struct_size;
  hxr_status (*add_constant)(hxr_builder* builder, const char* name, const hxr_tensor* tensor,
                             const hxr_value** value);
  hxr_status (*add_node)(hxr_builder* builder, const hxr_node_spec* spec,
                         const hxr_value** outputs);
  hxr_status (*add_input)(hxr_builder* builder, const char* name, const hxr_tensor* type,
                          const hxr_value** value);
  hxr_status (*add_output)(hxr_builder* builder, const char* name, const hxr_value* value);
  hxr_status (*begin_body)(hxr_builder* builder, hxr_builder** body);
  hxr_status (*end_body)(hxr_builder* body, const hxr_graph** graph);
  hxr_status (*attach_lod)(hxr_builder* builder, const hxr_value* value, const hxr_value* lod);
  hxr_status (*suggest_shape)(hxr_builder* builder, const hxr_value* input, const hxr_tensor* type);
};

typedef struct hxr_cycles {
  uint32_t struct_size;
  uint32_t macs_per_cycle;
  uint64_t total;
  uint64_t load_stalls;
  uint64_t store_stalls;
} hxr_cycles;

typedef struct hxr_unit {
  uint32_t struct_size;
  const char* kernel;
  size_t num_nodes;
  const hxr_node* const* nodes;
  uint64_t nanoseconds;
  const hxr_cycles* cycles;
} hxr_unit;

typedef struct hxr_call hxr_call;
struct hxr_call {
  uint32_t struct_size;
  size_t num_inputs;
  const hxr_tensor* const* inputs;
  size_t num_outputs;
  const hxr_tensor* const* outputs;
  hxr_status (*allocate_output)(const hxr_call* call, size_t index, const hxr_tensor* type,
                                const hxr_tensor** output);
  void* scratch;
  int32_t (*cancelled)(const hxr_call* call);
  void (*record_unit)(const hxr_call* call, const hxr_unit* unit);
  int32_t (*may_keep)(const hxr_call* call, size_t output);
  void (*keep)(const hxr_call* call, size_t output, const hxr_buffer* buffer);
};

typedef struct hxr_kernel {
  uint32_t struct_size;
  hxr_status (*supports)(const hxr_node* node);
  hxr_status (*create)(const hxr_node* node, void** state);
  hxr_status (*run)(const void* state, const hxr_node* node, const hxr_call* call);
  void (*destroy)(void* state);
} hxr_kernel;

#define HXR_OP_READS_ONLY_SHAPES 0x1u
#define HXR_OP_ALIASES_INPUT 0x2u
#define HXR_OP_DATA_SIZED 0x4u
#define HXR_OP_RANDOM 0x8u
#define HXR_OP_HAS_MACS 0x10u
#define HXR_OP_FOLDS_LATE 0x20u
#define HXR_UNLIMITED UINT32_MAX
typedef struct hxr_inference hxr_inference;
struct hxr_inference {
  uint32_t struct_size;
  const hxr_tensor* const* inputs;
  uint64_t partial_inputs;
  hxr_status (*set_output)(hxr_inference* inference, size_t index, const hxr_tensor* type);
};

typedef struct hxr_cost {
  uint32_t struct_size;
  uint64_t macs;
  char remark[64];
} hxr_cost;

typedef hxr_status (*hxr_replace)(const hxr_node* node, hxr_builder* builder,
                                  const hxr_value** results);
struct hxr_op {
  uint32_t struct_size;
  uint32_t flags;
  const char* name;
  int32_t first_version;
  uint32_t min_inputs;
  uint32_t max_inputs;
  uint32_t min_outputs;
  uint32_t max_outputs;
  const char* attributes;
  uint64_t shape_inputs;
  uint64_t constant_inputs;
  uint64_t moved_inputs;
  const void* context;
  hxr_status (*infer)(const hxr_node* node, hxr_inference* inference);
  hxr_replace lower;
  hxr_status (*cost)(const hxr_node* node, const hxr_tensor* const* inputs,
                     const hxr_tensor* const* outputs, hxr_cost* cost);
  const hxr_kernel* kernel;
  int32_t (*needs_constant)(const hxr_node* node, size_t input);
};

typedef struct hxr_op_set {
  uint32_t struct_size;
  int32_t last_version;
  const char* domain;
  size_t num_ops;
  const hxr_op* const* ops;
  hxr_replace rewrite;
  hxr_replace quantize;
} hxr_op_set;

typedef struct hxr_device hxr_device;
typedef struct hxr_program hxr_program;
typedef struct hxr_instance hxr_instance;
#define HXR_DEVICE_EMULATED 0x1u
#define HXR_DEVICE_OWN_MEMORY 0x2u
#define HXR_DEVICE_WAITS 0x4u
#define HXR_DEVICE_HAS_F16 0x8u
#define HXR_DEVICE_INT16 0x10u
#define HXR_DEVICE_INT8 0x20u
#define HXR_DEVICE_RESTARTS 0x40u
typedef struct hxr_device_info {
  uint32_t struct_size;
  uint32_t flags;
  const char* name;
  const char* description;
  const char* unavailable;
} hxr_device_info;

typedef void (*hxr_device_sink)(void* context, const hxr_device_info* info);
#define HXR_CONFIG_NO_FUSION 0x1u
#define HXR_CONFIG_F16 0x2u
typedef void (*hxr_bytes_sink)(void* context, const void* bytes, size_t size);
typedef struct hxr_cache hxr_cache;
struct hxr_cache {
  uint32_t struct_size;
  void (*load)(const hxr_cache* cache, const void* key, size_t key_size, hxr_bytes_sink sink,
               void* context);
  void (*store)(const hxr_cache* cache, const void* key, size_t key_size, const void* bytes,
                size_t size);
};

typedef struct hxr_device_config {
  uint32_t struct_size;
  uint32_t flags;
  const char* name;
  size_t num_options;
  const char* const* option_keys;
  const char* const* option_values;
  const hxr_cache* cache;
} hxr_device_config;

typedef void (*hxr_unit_sink)(void* context, const hxr_unit* unit);
typedef struct hxr_backend {
  uint32_t struct_size;
  uint32_t fallback_order;
  const char* name;
  const char* alias;
  int32_t (*knows)(const char* domain, const hxr_op* op);
  hxr_status (*enumerate)(hxr_device_sink sink, void* context);
  hxr_status (*open)(const hxr_device_config* config, hxr_device** device);
  void (*close)(hxr_device* device);
  hxr_status (*supports)(hxr_device* device, const hxr_node* node);
  hxr_status (*compile)(hxr_device* device, const hxr_graph* partition, hxr_program** program);
  hxr_status (*instantiate)(const hxr_program* program, const hxr_tensor* const* values,
                            hxr_instance** instance, size_t* scratch_bytes);
  hxr_status (*run)(hxr_instance* instance, const hxr_call* call);
  void (*release_instance)(hxr_instance* instance);
  void (*release_program)(hxr_program* program);
  hxr_status (*list_units)(const hxr_program* program, hxr_unit_sink sink, void* context);
} hxr_backend;

typedef struct hxr_source hxr_source;
struct hxr_source {
  uint32_t struct_size;
  const char* path;
  const void* bytes;
  size_t size;
  hxr_status (*map_file)(const hxr_source* source, const char* name, const void** bytes,
                         size_t* size);
  const hxr_source* params;
};

#define HXR_PROBE_NO 0
#define HXR_PROBE_PERHAPS 1
#define HXR_PROBE_YES 2
typedef struct hxr_format {
  uint32_t struct_size;
  const char* name;
  int32_t (*probe)(const hxr_source* source);
  hxr_status (*read)(const hxr_source* source, hxr_builder* builder);
} hxr_format;

typedef struct hxr_target {
  uint32_t struct_size;
  const char* backend;
  size_t num_files;
  const char* const* files;
  uint64_t timeout_ms;
} hxr_target;

typedef struct hxr_proxy {
  uint32_t struct_size;
  hxr_status (*enumerate)(const hxr_target* target, hxr_device_sink sink, void* context);
  hxr_status (*open)(const hxr_target* target, const hxr_device_config* config,
                     hxr_device** device);
  const hxr_backend* backend;
} hxr_proxy;

#define HXR_ABI_MAJOR 1
#define HXR_ABI_MINOR 0
typedef struct hxr_plugin {
  uint32_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor;
  const char* name;
  const char* description;
  const char* version;
  size_t num_formats;
  const hxr_format* const* formats;
  size_t num_op_sets;
  const hxr_op_set* const* op_sets;
  size_t num_backends;
  const hxr_backend* const* backends;
  const hxr_proxy* proxy;
} hxr_plugin;

HXR_EXPORT const hxr_plugin* hexrun_plugin(const hxr_host* host);
#endif
