/* The graph as plugins read it: plain structs, owned by the host and never written by a plugin.
 *
 * A graph is in SSA form. Each value is a graph's input, a constant, or one node's output, and
 * each node comes after the nodes that it reads.
 */
#ifndef HEXRUN_ABI_GRAPH_H
#define HEXRUN_ABI_GRAPH_H

#include "hexrun/abi/types.h"

typedef struct hxr_node hxr_node;
typedef struct hxr_op hxr_op; /* In op.h. */

#define HXR_VALUE_CONSTANT 0x1u /* `hxr_host.load_constant` gives its elements. */
#define HXR_VALUE_OUTPUT 0x2u   /* It leaves the graph, so no fusion may swallow it. */

typedef struct hxr_value {
  uint32_t struct_size;
  uint32_t flags;
  size_t id;                /* Unique in its graph, and below `hxr_graph.num_values`. */
  const char* name;         /* Its name in the model, or "". */
  const hxr_tensor* type;   /* Extents may be HXR_UNKNOWN. Its `data` is not for plugins. */
  const hxr_node* producer; /* NULL for inputs and constants. */
  size_t num_users;
  const hxr_node* const* users; /* In no order; a node that reads it twice is there twice. */
  const double* range;          /* From calibration: its least and greatest element. Or NULL. */
} hxr_value;

/* What `hxr_attribute.data` points to. A scalar is a list of one. */
typedef int32_t hxr_attribute_kind;
#define HXR_ATTRIBUTE_INTS 1    /* `count` of int64_t */
#define HXR_ATTRIBUTE_FLOATS 2  /* `count` of double */
#define HXR_ATTRIBUTE_STRINGS 3 /* `count` of const char* */
#define HXR_ATTRIBUTE_TENSOR 4  /* One hxr_tensor */
#define HXR_ATTRIBUTE_GRAPH 5   /* One hxr_graph: the body of a branch or a loop */

typedef struct hxr_attribute {
  uint32_t struct_size;
  hxr_attribute_kind kind;
  const char* name;
  size_t count;
  const void* data;
} hxr_attribute;

struct hxr_node {
  uint32_t struct_size;
  int32_t version;    /* Of the domain, as the model imports it. */
  const char* domain; /* The op set's name, such as "base". */
  const char* op;
  const char* name; /* Of the model's node that this one came from; several may share it. */
  const hxr_op* definition;
  size_t num_inputs;
  const hxr_value* const* inputs; /* NULL where an optional input is left out. */
  size_t num_outputs;
  const hxr_value* const* outputs;
  size_t num_attributes;
  const hxr_attribute* const* attributes;
};

typedef struct hxr_graph {
  uint32_t struct_size;
  size_t num_nodes;
  const hxr_node* const* nodes; /* In an order in which they can run. */
  size_t num_inputs;
  const hxr_value* const* inputs; /* Constants are not among them. */
  size_t num_outputs;
  const hxr_value* const* outputs;
  size_t num_values;
} hxr_graph;

#endif
