/* The toy backend, with the fault that the macro FAULT names, or else the environment's FAULT. */
#define _POSIX_C_SOURCE 200809L
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define hexrun_plugin toy_plugin
#include "toy.c"  // NOLINT(bugprone-suspicious-include)
#undef hexrun_plugin

#ifndef FAULT
#define FAULT getenv("FAULT")
#endif

static int has(const char* fault) {
  const char* named = FAULT;
  return named != NULL && strcmp(named, fault) == 0;
}

static void crash_for(const char* fault) {
  if (has(fault)) {
    abort();
  }
}

static int32_t knows_badly(const char* domain, const hxr_op* op) {
  return knows(domain, op) || (has("no-output") && strcmp(op->name, "non_zero") == 0) ||
         (has("abs-crash") && strcmp(op->name, "abs") == 0);
}

static hxr_status enumerate_badly(hxr_device_sink sink, void* context) {
  crash_for("enumerate-crash");
  if (has("renamed-cache")) {
    const hxr_device_info info = {sizeof info, 0, "npu", "The toy, by another name", NULL};
    sink(context, &info);
    return HXR_OK;
  }
  return enumerate(sink, context);
}

static void note_entry(void* context, const void* bytes, size_t size) {
  (void)context, (void)bytes, (void)size;
  host->notice("it found an entry");
}

static hxr_status open_badly(const hxr_device_config* config, hxr_device** device) {
  crash_for("open-crash");
  if (has("fork") && fork() == 0) {
    pause();
  }
  if (has("cache") || has("renamed-cache")) {
    config->cache->load(config->cache, "key", 3, note_entry, NULL);
    config->cache->store(config->cache, "key", 3, "entry", 5);
  }
  if (has("chatter")) {
    puts("The driver says hello");
    host->notice("the backend says hello");
  }
  return open_device(config, device);
}

static hxr_status supports_badly(hxr_device* device, const hxr_node* node) {
  crash_for("supports-crash");
  if (strcmp(node->op, "abs") == 0) {
    abort();
  }
  return supports(device, node);
}

static hxr_status compile_badly(hxr_device* device, const hxr_graph* graph, hxr_program** program) {
  crash_for("compile-crash");
  if (has("false-claim")) {
    return host->fail(HXR_ERROR_UNSUPPORTED, "it has no such kernel after all");
  }
  if (has("compile") || has("memory")) {
    return host->fail(has("memory") ? HXR_ERROR_MEMORY : HXR_ERROR_INTERNAL,
                      "its compiler gave up");
  }
  return compile(device, graph, program);
}

static hxr_status instantiate_badly(const hxr_program* program, const hxr_tensor* const* values,
                                    hxr_instance** instance, size_t* scratch_bytes) {
  crash_for("instantiate-crash");
  return instantiate(program, values, instance, scratch_bytes);
}

/* In one run of 20 it spoils its output, and then dies in one of three ways. */
static void die_at_random(float* elements) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  const uint64_t dice = (((uint64_t)now.tv_nsec * 0x9E3779B97F4A7C15U) >> 32) % 60;
  if (dice < 3) {
    elements[0] = 12345;
    dice == 0 ? abort() : dice == 1 ? (void)raise(SIGSEGV) : _exit(3);
  }
}

static hxr_status wait_to_be_cancelled(const hxr_call* call) {
  const struct timespec moment = {0, 1000000};
  while (!call->cancelled(call)) {
    nanosleep(&moment, NULL);
  }
  return host->fail(HXR_ERROR_CANCELLED, "it saw the cancellation");
}

static hxr_status run_badly(hxr_instance* instance, const hxr_call* call) {
  if (has("no-output") || has("unwritten")) {
    return HXR_OK;
  }
  if (has("patient")) {
    return wait_to_be_cancelled(call);
  }
  const hxr_status status = run(instance, call);
  const hxr_tensor* output = call->outputs[0];
  float* elements = output->data;
  int64_t count = 1;
  for (int32_t axis = 0; axis < output->rank; ++axis) {
    count *= output->dims[axis];
  }
  if ((has("crash") || has("fork")) && output->rank > 2) {
    abort();
  } else if (has("flaky")) {
    die_at_random(elements);
  } else if (has("hang") || has("slow")) {
    sleep(has("hang") ? 1000 : 1);
  } else if (has("twice")) {
    call->allocate_output(call, 0, output, &output);
    call->allocate_output(call, 0, output, &output);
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
  static const hxr_backend* const list[] = {&faulty, &faulty};
  static hxr_plugin described;
  described = *toy_plugin(table);
  described.struct_size = has("short-plugin") ? offsetof(hxr_plugin, backends) : sizeof described;
  described.abi_major += has("major");
  described.name = has("same-backend") ? "another" : described.name;
  described.num_backends = has("two-backends") ? 2 : 1;
  described.backends = list;
  faulty = backend;
  faulty.struct_size = has("short-backend") ? offsetof(hxr_backend, run) : sizeof faulty;
  faulty.name = has("odd-name") ? "toy:x" : has("renamed") || has("renamed-cache") ? "npu" : "toy";
  faulty.knows = knows_badly;
  faulty.enumerate = enumerate_badly;
  faulty.open = open_badly;
  faulty.supports = supports_badly;
  faulty.compile = compile_badly;
  faulty.instantiate = instantiate_badly;
  faulty.run = has("null-function") ? NULL : run_badly;
  return &described;
}
