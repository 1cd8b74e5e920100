// What the kernels of gpu/kernels/ need of their language, in OpenCL C 1.2, and the names that GLSL
// has for the rest. vulkan/dialect.glsl has the same.

#define STRUCT(name)        \
  typedef struct name name; \
  struct name
#include "params.h"

typedef float4 vec4;

// OpenCL has no global bindings, so every function is handed them.
STRUCT(Launch) {
  global const Task* of;
  global char* result;
  global const char *input0, *input1, *input2, *input3, *input4, *input5;
  local vec4* quads;
};

#define task (*k.of)
#define shared_quads k.quads
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

#define thread_number ((int)get_local_id(0))
#define group_number (task.first_group + (int)(get_group_id(1) * get_num_groups(0) + get_group_id(0)))
#define item_number (group_number * THREADS + thread_number)

#define splat(x) ((vec4)(x))
#define quad(x, y, z, w) ((vec4)(x, y, z, w))
#define pick(condition, if_true, if_false) select(if_false, if_true, condition)
#define is_nan isnan
#define is_finite isfinite
#define has_sign signbit

#define float(x) ((float)(x))
#define uint(x) ((uint)(x))
#define intBitsToFloat as_float
#define abs fabs
#define roundEven rint
#define equal isequal
#define lessThan isless
#define lessThanEqual islessequal
#define barrier() barrier(CLK_LOCAL_MEM_FENCE)

global const char* in_slot(Launch k, int slot) {
  switch (slot) {
    case 0:  return k.input0;
    case 1:  return k.input1;
    case 2:  return k.input2;
    case 3:  return k.input3;
    case 4:  return k.input4;
    default: return k.input5;
  }
}

bool is_half(int storage) { return HALVES != 0 && storage == STORED_F16; }

int read_word(Launch k, int slot, int i) { return ((global const int*)in_slot(k, slot))[i]; }

float read_one(Launch k, int slot, int storage, int i) {
  global const char* start = in_slot(k, slot);
  return is_half(storage) ? vload_half(i, (global const half*)start) : ((global const float*)start)[i];
}

vec4 read_quad(Launch k, int slot, int storage, int i) {
  global const char* start = in_slot(k, slot);
  return is_half(storage) ? vloada_half4(i, (global const half*)start) : ((global const vec4*)start)[i];
}

void write_word(Launch k, int i, int value) { ((global int*)k.result)[i] = value; }

void write_one(Launch k, int storage, int i, float value) {
  if (is_half(storage)) {
    vstore_half(value, i, (global half*)k.result);
  } else {
    ((global float*)k.result)[i] = value;
  }
}

void write_quad(Launch k, int storage, int i, vec4 value) {
  if (is_half(storage)) {
    vstorea_half4(value, i, (global half*)k.result);
  } else {
    ((global vec4*)k.result)[i] = value;
  }
}

void compute(Launch k);

// Local memory can be declared only in the entry point, so a kernel's SHARED defines that. A binding
// is a buffer, and an offset in units of 16 bytes.
#define BINDING(name) global vec4 *name, uint name##_offset
#define BOUND(name) ((global char*)(name + name##_offset))
#define SHARED(count)                                                                    \
  kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void run(                  \
      BINDING(of), BINDING(result), BINDING(input0), BINDING(input1), BINDING(input2),   \
      BINDING(input3), BINDING(input4), BINDING(input5)) {                               \
    local vec4 quads[count];                                                             \
    Launch k = {(global const Task*)BOUND(of), BOUND(result), BOUND(input0),             \
                BOUND(input1), BOUND(input2), BOUND(input3), BOUND(input4),              \
                BOUND(input5), quads};                                                   \
    compute(k);                                                                          \
  }                                                                                      \
  void compute(Launch k)
