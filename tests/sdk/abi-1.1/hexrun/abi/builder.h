/* How formats, lowerings and rewrites add to a graph.
 *
 * The host lends a builder for one call, on one thread. It copies all that it is given. The values
 * that it returns live as long as the builder. After a failure, return the status: the host drops
 * whatever was added.
 *
 * The host runs two operators itself, in the domain "core". Their attributes are their bodies.
 *   branch(index)           Runs the body at that place; false is 0. Its outputs are the body's.
 *   loop(condition, values) While the condition holds, gives the body the values, and takes from it
 *                           the next condition and values. Its outputs are the last values. Values
 *                           beyond the body's inputs are collected: each is the body's results,
 *                           stacked along a new first axis, or as given if the body never runs.
 */
#ifndef HEXRUN_ABI_BUILDER_H
#define HEXRUN_ABI_BUILDER_H

#include "hexrun/abi/graph.h"

typedef struct hxr_node_spec {
  uint32_t struct_size;
  int32_t version;
  const char* domain;
  const char* op;
  const char* name; /* NULL takes the name of the node that is being replaced. */
  size_t num_inputs;
  const hxr_value* const* inputs;
  size_t num_outputs;
  const char* const* output_names; /* `num_outputs` of them, or NULL. */
  size_t num_attributes;
  const hxr_attribute* const* attributes;
} hxr_node_spec;

typedef struct hxr_builder hxr_builder;
struct hxr_builder {
  uint32_t struct_size;

  /* Elements that lie in a file from `hxr_source` are not copied and need no alignment.
   * `name` may be NULL. A NULL tensor is the absent value, which a branch or a loop may pass on and
   * nothing else may read. */
  hxr_status (*add_constant)(hxr_builder* builder, const char* name, const hxr_tensor* tensor,
                             const hxr_value** value);

  /* Fills `outputs` with `spec->num_outputs` values. In a lowering or a rewrite their types are
   * inferred at once, and they are constants if the inputs are. */
  hxr_status (*add_node)(hxr_builder* builder, const hxr_node_spec* spec,
                         const hxr_value** outputs);

  /* For formats and bodies only. `type` may have unknown extents or an unknown rank. */
  hxr_status (*add_input)(hxr_builder* builder, const char* name, const hxr_tensor* type,
                          const hxr_value** value);
  hxr_status (*add_output)(hxr_builder* builder, const char* name, const hxr_value* value);

  /* Starts a nested graph. Its nodes may read any value of the graphs around it, and the host turns
   * those into captures. `end_body` takes the body's builder, and gives the graph for one
   * attribute of the next node of `builder`. */
  hxr_status (*begin_body)(hxr_builder* builder, hxr_builder** body);
  hxr_status (*end_body)(hxr_builder* body, const hxr_graph** graph);

  /* For formats. Says that `lod`, an int64 list packed as in `hxr_tensor`, holds the offsets of
   * `value`, should that be an input or an output. If both are inputs, users give them as one. */
  hxr_status (*attach_lod)(hxr_builder* builder, const hxr_value* value, const hxr_value* lod);

  /* For formats. Gives an input the shape that its file suggests but does not demand. */
  hxr_status (*suggest_shape)(hxr_builder* builder, const hxr_value* input, const hxr_tensor* type);
};

#endif
