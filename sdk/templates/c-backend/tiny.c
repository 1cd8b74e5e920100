/* The device `tiny`: a whole backend in C99, which runs 2-D convolutions and ReLU on floats. */
#include <hexrun/plugin.h>
#include <stdlib.h>
#include <string.h>

static const hxr_host* host;

/* What does not depend on shapes. A faster backend would pack its weights here. */
struct hxr_program {
  const hxr_graph* graph;
  const hxr_tensor* constants[]; /* By value id. */
};

struct slot {
  int64_t dims[HXR_MAX_RANK], count;
  size_t offset; /* In the scratch memory. */
  void* data;
};

/* The plan for one set of shapes. */
struct hxr_instance {
  const hxr_program* program;
  const hxr_node* running;
  struct slot slots[]; /* By value id. */
};

static int32_t knows(const char* domain, const hxr_op* op) {
  return !strcmp(domain, "base") && (!strcmp(op->name, "conv") || !strcmp(op->name, "relu"));
}

static hxr_status enumerate(hxr_device_sink sink, void* context) {
  const hxr_device_info info = {sizeof info, 0, "tiny", "Convolutions in plain C", NULL};
  sink(context, &info);
  return HXR_OK;
}

static hxr_status open_device(const hxr_device_config* config, hxr_device** device) {
  *device = NULL; /* Open your driver here, and keep its handle in a `struct hxr_device`. */
  return config->num_options == 0 ? HXR_OK : host->fail(HXR_ERROR_USAGE, "it takes no options");
}

static void close_device(hxr_device* device) { (void)device; }

static hxr_status supports(hxr_device* device, const hxr_node* node) {
  const hxr_tensor* x = node->inputs[0]->type;
  (void)device;
  if (x->dtype != HXR_F32 || (!strcmp(node->op, "conv") && x->rank != 4)) {
    return host->fail(HXR_ERROR_UNSUPPORTED, "it takes only floats, and only 2-D convolutions");
  }
  return HXR_OK;
}

static void release_program(hxr_program* program) {
  for (size_t id = 0; id < program->graph->num_values; ++id) {
    host->release_constant(program->constants[id]);
  }
  free(program);
}

static hxr_status compile(hxr_device* device, const hxr_graph* graph, hxr_program** result) {
  hxr_program* program = calloc(1, sizeof *program + graph->num_values * sizeof(hxr_tensor*));
  (void)device;
  if (program == NULL) {
    return host->fail(HXR_ERROR_MEMORY, "there is no memory for a program");
  }
  program->graph = graph;
  for (size_t n = 0; n < graph->num_nodes; ++n) {
    for (size_t i = 0; i < graph->nodes[n]->num_inputs; ++i) {
      const hxr_value* input = graph->nodes[n]->inputs[i];
      if (input && (input->flags & HXR_VALUE_CONSTANT) && !program->constants[input->id]) {
        const hxr_status status = host->load_constant(input, &program->constants[input->id]);
        if (status != HXR_OK) {
          release_program(program);
          return status;
        }
      }
    }
  }
  *result = program;
  return HXR_OK;
}

static hxr_status instantiate(const hxr_program* program, const hxr_tensor* const* values,
                              hxr_instance** result, size_t* scratch_bytes) {
  const hxr_graph* graph = program->graph;
  hxr_instance* instance = calloc(1, sizeof *instance + graph->num_values * sizeof(struct slot));
  if (instance == NULL) {
    return host->fail(HXR_ERROR_MEMORY, "there is no memory for an instance");
  }
  instance->program = program;
  for (size_t id = 0; id < graph->num_values; ++id) {
    struct slot* slot = &instance->slots[id];
    slot->count = 1;
    for (int32_t axis = 0; axis < values[id]->rank; ++axis) {
      slot->count *= slot->dims[axis] = values[id]->dims[axis];
    }
    slot->data = program->constants[id] ? program->constants[id]->data : NULL;
  }
  *scratch_bytes = 0;
  for (size_t n = 0; n < graph->num_nodes; ++n) {
    const hxr_value* output = graph->nodes[n]->outputs[0];
    if (!(output->flags & HXR_VALUE_OUTPUT)) {
      instance->slots[output->id].offset = *scratch_bytes;
      *scratch_bytes += instance->slots[output->id].count * sizeof(float);
    }
  }
  *result = instance;
  return HXR_OK;
}

static void release_instance(hxr_instance* instance) { free(instance); }

static const int64_t* ints(const hxr_node* node, const char* name) {
  size_t i = 0; /* An operator of `base` has all its attributes but flags. */
  while (strcmp(node->attributes[i]->name, name) != 0) {
    ++i;
  }
  return node->attributes[i]->data;
}

/* One output channel of one image. The operands are x, weights, pads and an optional bias. */
static void convolve_plane(void* context, size_t plane, size_t worker) {
  const hxr_node* node = ((const hxr_instance*)context)->running;
  const struct slot* slots = ((const hxr_instance*)context)->slots;
  const struct slot *x = &slots[node->inputs[0]->id], *w = &slots[node->inputs[1]->id];
  const struct slot* y = &slots[node->outputs[0]->id];
  const int64_t* pads = slots[node->inputs[2]->id].data;
  const float* bias = node->num_inputs > 3 && node->inputs[3] ? slots[node->inputs[3]->id].data : 0;
  const int64_t *strides = ints(node, "strides"), *dilations = ints(node, "dilations");
  const int64_t channel = plane % y->dims[1], height = x->dims[2], width = x->dims[3];
  const int64_t group = channel / (y->dims[1] / *ints(node, "groups"));
  const int64_t first = plane / y->dims[1] * x->dims[1] + group * w->dims[1];
  (void)worker;
  for (int64_t cell = 0; cell < y->dims[2] * y->dims[3]; ++cell) {
    const float* weight = (const float*)w->data + channel * (w->count / w->dims[0]);
    float sum = bias ? bias[channel] : 0;
    for (int64_t from = first; from < first + w->dims[1]; ++from) {
      for (int64_t i = 0; i < w->dims[2]; ++i) {
        for (int64_t j = 0; j < w->dims[3]; ++j, ++weight) {
          const int64_t row = cell / y->dims[3] * strides[0] + i * dilations[0] - pads[0];
          const int64_t column = cell % y->dims[3] * strides[1] + j * dilations[1] - pads[1];
          if (row >= 0 && row < height && column >= 0 && column < width) {
            sum += *weight * ((const float*)x->data)[(from * height + row) * width + column];
          }
        }
      }
    }
    ((float*)y->data)[plane * y->dims[2] * y->dims[3] + cell] = sum;
  }
}

static hxr_status run(hxr_instance* instance, const hxr_call* call) {
  const hxr_graph* graph = instance->program->graph;
  for (size_t i = 0; i < graph->num_inputs; ++i) {
    instance->slots[graph->inputs[i]->id].data = call->inputs[i]->data;
  }
  for (size_t i = 0; i < graph->num_outputs; ++i) {
    instance->slots[graph->outputs[i]->id].data = call->outputs[i]->data;
  }
  for (size_t n = 0; n < graph->num_nodes; ++n) {
    const hxr_node* node = instance->running = graph->nodes[n];
    const float* x = instance->slots[node->inputs[0]->id].data;
    struct slot* y = &instance->slots[node->outputs[0]->id];
    if (!(node->outputs[0]->flags & HXR_VALUE_OUTPUT)) {
      y->data = (char*)call->scratch + y->offset;
    }
    if (!strcmp(node->op, "conv")) {
      host->parallel_for(y->dims[0] * y->dims[1], convolve_plane, instance);
    } else {
      for (int64_t i = 0; i < y->count; ++i) {
        ((float*)y->data)[i] = x[i] < 0 ? 0 : x[i];
      }
    }
  }
  return HXR_OK;
}

const hxr_plugin* hexrun_plugin(const hxr_host* table) {
  // clang-format off
  static const hxr_backend backend = {
      .struct_size = sizeof backend, .name = "tiny", .knows = knows, .enumerate = enumerate,
      .open = open_device, .close = close_device, .supports = supports, .compile = compile,
      .instantiate = instantiate, .run = run, .release_instance = release_instance,
      .release_program = release_program};
  static const hxr_backend* const backends[] = {&backend};
  static const hxr_plugin plugin = {
      .struct_size = sizeof plugin, .abi_major = HXR_ABI_MAJOR, .abi_minor = HXR_ABI_MINOR,
      .name = "backend-tiny", .version = "0.1", .num_backends = 1, .backends = backends};
  // clang-format on
  host = table;
  return &plugin;
}
