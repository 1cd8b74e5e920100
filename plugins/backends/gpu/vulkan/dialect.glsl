// What the kernels of gpu/kernels/ need of their language, in GLSL. opencl/dialect.cl has the same.
#extension GL_EXT_control_flow_attributes : require
#if HALVES
#extension GL_EXT_shader_16bit_storage : require
#endif

#define STRUCT(name) struct name
#include "params.h"

layout(local_size_x = THREADS) in;

// Bindings are global here, so a launch holds nothing.
#define Launch int

layout(binding = 0, std140) uniform Tasks { Task task; };

layout(binding = 1) writeonly buffer ResultFloats { float at[]; } result_floats;
layout(binding = 1) writeonly buffer ResultQuads { vec4 at[]; } result_quads;
layout(binding = 1) writeonly buffer ResultWords { int at[]; } result_words;
layout(binding = 2) readonly buffer Floats { float at[]; } floats[SLOTS];
layout(binding = 2) readonly buffer Quads { vec4 at[]; } float_quads[SLOTS];
layout(binding = 2) readonly buffer Words { int at[]; } words[SLOTS];
#if HALVES
layout(binding = 1) writeonly buffer ResultHalves { float16_t at[]; } result_halves;
layout(binding = 1) writeonly buffer ResultHalfQuads { f16vec4 at[]; } result_half_quads;
layout(binding = 2) readonly buffer Halves { float16_t at[]; } halves[SLOTS];
layout(binding = 2) readonly buffer HalfQuads { f16vec4 at[]; } half_quads[SLOTS];
#endif

#define SHARED(count) shared vec4 shared_quads[count]
#define UNROLL [[unroll]]
#define NO_UNROLL [[dont_unroll]]

#define thread_number int(gl_LocalInvocationID.x)
#define group_number (task.first_group + int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x))
#define item_number (group_number * THREADS + thread_number)

#define INFINITY intBitsToFloat(0x7F800000)
#define NAN intBitsToFloat(0x7FC00000)
#define splat vec4
#define quad vec4
#define pick(condition, if_true, if_false) mix(if_false, if_true, condition)

// These test bits, since a driver may assume that floats are finite.
bvec4 is_nan(vec4 x) { return greaterThan(floatBitsToInt(x) & 0x7FFFFFFF, ivec4(0x7F800000)); }
bvec4 has_sign(vec4 x) { return lessThan(floatBitsToInt(x), ivec4(0)); }
bvec4 is_finite(vec4 x) { return lessThan(floatBitsToInt(x) & 0x7FFFFFFF, ivec4(0x7F800000)); }

int read_word(Launch k, int slot, int i) { return words[slot].at[i]; }

float read_one(Launch k, int slot, int storage, int i) {
#if HALVES
  if (storage == STORED_F16) {
    return float(halves[slot].at[i]);
  }
#endif
  return floats[slot].at[i];
}

vec4 read_quad(Launch k, int slot, int storage, int i) {
#if HALVES
  if (storage == STORED_F16) {
    return vec4(half_quads[slot].at[i]);
  }
#endif
  return float_quads[slot].at[i];
}

void write_word(Launch k, int i, int value) { result_words.at[i] = value; }

void write_one(Launch k, int storage, int i, float value) {
#if HALVES
  if (storage == STORED_F16) {
    result_halves.at[i] = float16_t(value);
    return;
  }
#endif
  result_floats.at[i] = value;
}

void write_quad(Launch k, int storage, int i, vec4 value) {
#if HALVES
  if (storage == STORED_F16) {
    result_half_quads.at[i] = f16vec4(value);
    return;
  }
#endif
  result_quads.at[i] = value;
}

void compute(Launch k);

void main() { compute(0); }
