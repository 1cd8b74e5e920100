/* Runs a model of one input, a list of floats, through the C API: `run_model MODEL 1 -2 3`. */
#include <hexrun/hexrun.h>
#include <stdio.h>
#include <stdlib.h>

static void check(hxr_status status) {
  if (status != HXR_OK) {
    fprintf(stderr, "%s\n", hxr_last_error());
    exit(status);
  }
}

static void print_floats(const hxr_tensor* tensor) {
  int64_t count = tensor->dtype == HXR_F32 ? 1 : 0;
  for (int32_t axis = 0; axis < tensor->rank; ++axis) {
    count *= tensor->dims[axis];
  }
  for (int64_t i = 0; i < count; ++i) {
    printf("%g\n", ((const float*)tensor->data)[i]);
  }
}

int main(int argc, char** argv) {
  if (argc < 3) {
    fprintf(stderr, "Usage: run_model MODEL NUMBER...\n");
    return 2;
  }
  const int64_t length = argc - 2;
  float numbers[length];
  for (int64_t i = 0; i < length; ++i) {
    numbers[i] = strtof(argv[i + 2], NULL);
  }

  hxr_runtime* runtime = NULL;
  hxr_model* model = NULL;
  hxr_session* session = NULL;
  check(hxr_runtime_create(NULL, &runtime));
  check(hxr_model_load(runtime, argv[1], NULL, &model));
  check(hxr_session_create(model, NULL, &session));
  hxr_model_release(model);
  hxr_runtime_release(runtime);

  const hxr_tensor input = {
      .struct_size = sizeof input, .dtype = HXR_F32, .rank = 1, .dims = &length, .data = numbers};
  const hxr_tensor* inputs[] = {&input};
  hxr_result* result = NULL;
  check(hxr_session_run(session, inputs, 1, NULL, &result));
  print_floats(hxr_result_output(result, 0)->tensor);
  hxr_result_release(result);
  hxr_session_release(session);
  return 0;
}
