// The Vulkan dialect: the macros and memory accessors that make the shaders of gpu/shaders/ GLSL.
// opencl/dialect.cl defines the same names for OpenCL C.
#extension GL_EXT_control_flow_attributes : require
#if FP16
#extension GL_EXT_shader_16bit_storage : require
#endif

#define STRUCT(name) struct name
#include "params.h"

layout(local_size_x = WORKGROUP_SIZE) in;

// GLSL's bindings are global, so the argument that carries them in OpenCL C is a dummy here.
#define Bindings int

layout(binding = 0, std140) uniform ParamsBlock { Params params; };

// GLSL has no pointer casts, so each binding is declared once for each type of access.
layout(binding = 1) writeonly buffer ResultFloats { float at[]; } result_floats;
layout(binding = 1) writeonly buffer ResultVec4s { vec4 at[]; } result_vec4s;
layout(binding = 1) writeonly buffer ResultWords { int at[]; } result_words;
layout(binding = 2) readonly buffer InputFloats { float at[]; } input_floats[NUM_SLOTS];
layout(binding = 2) readonly buffer InputVec4s { vec4 at[]; } input_vec4s[NUM_SLOTS];
layout(binding = 2) readonly buffer InputWords { int at[]; } input_words[NUM_SLOTS];
#if FP16
layout(binding = 1) writeonly buffer ResultFp16s { float16_t at[]; } result_fp16s;
layout(binding = 1) writeonly buffer ResultFp16Vec4s { f16vec4 at[]; } result_fp16_vec4s;
layout(binding = 2) readonly buffer InputFp16s { float16_t at[]; } input_fp16s[NUM_SLOTS];
layout(binding = 2) readonly buffer InputFp16Vec4s { f16vec4 at[]; } input_fp16_vec4s[NUM_SLOTS];
#endif

// Every shader says once how many vec4s of shared memory it needs, which is at least 1.
#define SHARED_MEMORY(vec4s) shared vec4 shared_memory[vec4s]
#define UNROLL [[unroll]]
#define NO_UNROLL [[dont_unroll]]

#define local_id int(gl_LocalInvocationID.x)
#define workgroup_id \
  (params.first_workgroup + int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x))
#define global_id (workgroup_id * WORKGROUP_SIZE + local_id)

#define INFINITY intBitsToFloat(0x7F800000)
#define NAN intBitsToFloat(0x7FC00000)
#define splat vec4
#define make_vec4 vec4
#define where(condition, if_true, if_false) mix(if_false, if_true, condition)

// These test bits, since a driver may assume that floats are finite.
bvec4 is_nan(vec4 x) { return greaterThan(floatBitsToInt(x) & 0x7FFFFFFF, ivec4(0x7F800000)); }
bvec4 has_sign(vec4 x) { return lessThan(floatBitsToInt(x), ivec4(0)); }
bvec4 is_finite(vec4 x) { return lessThan(floatBitsToInt(x) & 0x7FFFFFFF, ivec4(0x7F800000)); }

// In each accessor, `i` counts units of the size that is accessed.
int read_word(Bindings io, int slot, int i) { return input_words[slot].at[i]; }

float read_float(Bindings io, int slot, int storage, int i) {
#if FP16
  if (storage == STORAGE_F16) {
    return float(input_fp16s[slot].at[i]);
  }
#endif
  return input_floats[slot].at[i];
}

vec4 read_vec4(Bindings io, int slot, int storage, int i) {
#if FP16
  if (storage == STORAGE_F16) {
    return vec4(input_fp16_vec4s[slot].at[i]);
  }
#endif
  return input_vec4s[slot].at[i];
}

void write_word(Bindings io, int i, int value) { result_words.at[i] = value; }

void write_float(Bindings io, int storage, int i, float value) {
#if FP16
  if (storage == STORAGE_F16) {
    result_fp16s.at[i] = float16_t(value);
    return;
  }
#endif
  result_floats.at[i] = value;
}

void write_vec4(Bindings io, int storage, int i, vec4 value) {
#if FP16
  if (storage == STORAGE_F16) {
    result_fp16_vec4s.at[i] = f16vec4(value);
    return;
  }
#endif
  result_vec4s.at[i] = value;
}

void compute(Bindings io);

void main() { compute(0); }
