/* The toy backend, with the fault that the environment's FAULT names. */
#define _POSIX_C_SOURCE 200809L
#include <unistd.h>

#define hexrun_plugin toy_plugin
#include "toy.c"  // NOLINT(bugprone-suspicious-include)
#undef hexrun_plugin

static int has(const char* fault) {
  const char* named = getenv("FAULT");
  return named != NULL && strcmp(named, fault) == 0;
}

static hxr_status compile_badly(hxr_device* device, const hxr_graph* graph, hxr_program** program) {
  if (has("compile") || has("memory")) {
    return host->fail(has("memory") ? HXR_ERROR_MEMORY : HXR_ERROR_INTERNAL,
                      "its compiler gave up");
  }
  return compile(device, graph, program);
}

static hxr_status run_badly(hxr_instance* instance, const hxr_call* call) {
  const hxr_status status = run(instance, call);
  const hxr_tensor* output = call->outputs[0];
  float* elements = output->data;
  int64_t count = 1;
  for (int32_t axis = 0; axis < output->rank; ++axis) {
    count *= output->dims[axis];
  }
  if (has("crash") && output->rank > 2) {
    abort();
  } else if (has("hang") || has("slow")) {
    sleep(has("hang") ? 1000 : 1);
  } else if (has("overrun")) {
    elements[count] = 0;
  } else if (count > 0 && has("input")) {
    *(float*)call->inputs[0]->data = 12345;
  } else if (count > 0 && (has("wrong") || (has("fused") && instance->graph->num_outputs <
                                                                instance->graph->num_nodes))) {
    elements[0] = 12345;
  }
  return status;
}

HXR_EXPORT const hxr_plugin* hexrun_plugin(const hxr_host* table) {
  static hxr_backend faulty;
  static const hxr_backend* const list[] = {&faulty};
  static hxr_plugin described;
  described = *toy_plugin(table);
  described.backends = list;
  faulty = backend;
  faulty.compile = compile_badly;
  faulty.run = run_badly;
  return &described;
}
