// The OpenCL dialect: the macros and memory accessors that make the shaders of gpu/shaders/
// OpenCL C 1.2. vulkan/dialect.glsl defines the same names for GLSL.

#define STRUCT(name)        \
  typedef struct name name; \
  struct name
#include "params.h"

typedef float4 vec4;

// OpenCL C has no global bindings, so every function takes them as its argument `io`.
STRUCT(Bindings) {
  global const Params* uniforms;
  global char* result;
  global const char *input0, *input1, *input2, *input3, *input4, *input5;
  local vec4* local_memory;
};

#define params (*io.uniforms)
#define shared_memory io.local_memory
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

#define local_id ((int)get_local_id(0))
#define workgroup_id \
  (params.first_workgroup + (int)(get_group_id(1) * get_num_groups(0) + get_group_id(0)))
#define global_id (workgroup_id * WORKGROUP_SIZE + local_id)

#define splat(x) ((vec4)(x))
#define make_vec4(x, y, z, w) ((vec4)(x, y, z, w))
#define where(condition, if_true, if_false) select(if_false, if_true, condition)
#define is_nan isnan
#define is_finite isfinite
#define has_sign signbit

// The shaders use GLSL's names for the built-in functions.
#define float(x) ((float)(x))
#define uint(x) ((uint)(x))
#define intBitsToFloat as_float
#define abs fabs
#define roundEven rint
#define equal isequal
#define lessThan isless
#define lessThanEqual islessequal
#define barrier() barrier(CLK_LOCAL_MEM_FENCE)

global const char* input_in(Bindings io, int slot) {
  switch (slot) {
    case 0:  return io.input0;
    case 1:  return io.input1;
    case 2:  return io.input2;
    case 3:  return io.input3;
    case 4:  return io.input4;
    default: return io.input5;
  }
}

bool is_fp16(int storage) { return FP16 != 0 && storage == STORAGE_F16; }

// In each accessor, `i` counts units of the size that is accessed.
int read_word(Bindings io, int slot, int i) { return ((global const int*)input_in(io, slot))[i]; }

float read_float(Bindings io, int slot, int storage, int i) {
  global const char* start = input_in(io, slot);
  return is_fp16(storage) ? vload_half(i, (global const half*)start)
                          : ((global const float*)start)[i];
}

vec4 read_vec4(Bindings io, int slot, int storage, int i) {
  global const char* start = input_in(io, slot);
  return is_fp16(storage) ? vloada_half4(i, (global const half*)start)
                          : ((global const vec4*)start)[i];
}

void write_word(Bindings io, int i, int value) { ((global int*)io.result)[i] = value; }

void write_float(Bindings io, int storage, int i, float value) {
  if (is_fp16(storage)) {
    vstore_half(value, i, (global half*)io.result);
  } else {
    ((global float*)io.result)[i] = value;
  }
}

void write_vec4(Bindings io, int storage, int i, vec4 value) {
  if (is_fp16(storage)) {
    vstorea_half4(value, i, (global half*)io.result);
  } else {
    ((global vec4*)io.result)[i] = value;
  }
}

void compute(Bindings io);

// A binding is two arguments: a buffer, and an offset into it in units of 16 bytes.
#define BINDING(name) global vec4 *name, uint name##_offset
#define BOUND(name) ((global char*)(name + name##_offset))

// Local memory can be declared only in a kernel function. So the line in which a shader says how
// many vec4s of it it needs is what defines the entry point, `run`.
#define SHARED_MEMORY(vec4s)                                                                 \
  kernel __attribute__((reqd_work_group_size(WORKGROUP_SIZE, 1, 1))) void run(               \
      BINDING(uniforms), BINDING(result), BINDING(input0), BINDING(input1), BINDING(input2), \
      BINDING(input3), BINDING(input4), BINDING(input5)) {                                   \
    local vec4 local_memory[vec4s];                                                          \
    Bindings io = {(global const Params*)BOUND(uniforms), BOUND(result), BOUND(input0),      \
                   BOUND(input1), BOUND(input2), BOUND(input3), BOUND(input4),               \
                   BOUND(input5), local_memory};                                             \
    compute(io);                                                                             \
  }                                                                                          \
  void compute(Bindings io)
