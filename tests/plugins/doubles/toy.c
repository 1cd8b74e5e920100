/* The least of backends, whose device negates floats. */
#include <stdlib.h>
#include <string.h>

#include "hexrun/plugin.h"

#ifndef TOY_FLAGS
#define TOY_FLAGS 0
#endif

static const hxr_host* host;

struct hxr_program {
  const hxr_graph* graph;
};

struct hxr_instance {
  const hxr_graph* graph;
};

static int32_t knows(const char* domain, const hxr_op* op) {
  return strcmp(domain, "base") == 0 && strcmp(op->name, "neg") == 0;
}

static hxr_status enumerate(hxr_device_sink sink, void* context) {
  const hxr_device_info info = {sizeof info, TOY_FLAGS, "toy:0", "Negates floats", NULL};
  sink(context, &info);
  return HXR_OK;
}

static hxr_status open_device(const hxr_device_config* config, hxr_device** device) {
  *device = NULL;
  return config->num_options == 0 ? HXR_OK : host->fail(HXR_ERROR_USAGE, "it takes no options");
}

static void close_device(hxr_device* device) { (void)device; }

static hxr_status supports(hxr_device* device, const hxr_node* node) {
  (void)device;
  if (node->inputs[0]->type->dtype != HXR_F32) {
    return host->fail(HXR_ERROR_UNSUPPORTED, "it negates only floats");
  }
  return HXR_OK;
}

static hxr_status compile(hxr_device* device, const hxr_graph* graph, hxr_program** program) {
  (void)device;
  *program = malloc(sizeof **program);
  if (*program == NULL) {
    return host->fail(HXR_ERROR_MEMORY, "there is no memory for a program");
  }
  (*program)->graph = graph;
  return HXR_OK;
}

static hxr_status instantiate(const hxr_program* program, const hxr_tensor* const* values,
                              hxr_instance** instance, size_t* scratch_bytes) {
  (void)values;
  *instance = malloc(sizeof **instance);
  if (*instance == NULL) {
    return host->fail(HXR_ERROR_MEMORY, "there is no memory for an instance");
  }
  (*instance)->graph = program->graph;
  *scratch_bytes = 0;
  return HXR_OK;
}

/* Each output is some input, negated once for each node on the way. */
static hxr_status run(hxr_instance* instance, const hxr_call* call) {
  const hxr_graph* graph = instance->graph;
  for (size_t index = 0; index < graph->num_outputs; ++index) {
    const hxr_tensor* output = call->outputs[index];
    const hxr_value* source = graph->outputs[index];
    float sign = 1;
    size_t input = 0;
    int64_t count = 1;
    for (; source->producer != NULL; source = source->producer->inputs[0]) {
      sign = -sign;
    }
    while (graph->inputs[input] != source) {
      ++input;
    }
    for (int32_t axis = 0; axis < output->rank; ++axis) {
      count *= output->dims[axis];
    }
    for (int64_t i = 0; i < count; ++i) {
      ((float*)output->data)[i] = sign * ((const float*)call->inputs[input]->data)[i];
    }
  }
  return HXR_OK;
}

static void release_instance(hxr_instance* instance) { free(instance); }

static void release_program(hxr_program* program) { free(program); }

static const hxr_backend backend = {
    .struct_size = sizeof backend,
    .name = "toy",
    .knows = knows,
    .enumerate = enumerate,
    .open = open_device,
    .close = close_device,
    .supports = supports,
    .compile = compile,
    .instantiate = instantiate,
    .run = run,
    .release_instance = release_instance,
    .release_program = release_program,
};

static const hxr_backend* const backends[] = {&backend};

static const hxr_plugin plugin = {
    .struct_size = sizeof plugin,
    .abi_major = HXR_ABI_MAJOR,
    .abi_minor = HXR_ABI_MINOR,
    .name = "toy",
    .num_backends = 1,
    .backends = backends,
};

const hxr_plugin* hexrun_plugin(const hxr_host* table) {
  host = table;
  return &plugin;
}
