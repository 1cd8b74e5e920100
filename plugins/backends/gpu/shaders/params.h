// What every dispatch is told, as the host writes it and a shader reads it. C++, GLSL and OpenCL C
// all include this file, so the three cannot disagree. A shader's own parameters are in the header
// of its name.
//
// Every struct is a multiple of 16 bytes, and no array holds plain numbers. Under those two rules
// Vulkan's layout for uniform buffers (std140) is the same as C's.
#ifndef HEXRUN_GPU_PARAMS_H
#define HEXRUN_GPU_PARAMS_H

// A slot is the binding of one input. A shader's own inputs take the slots from the first up, and
// the operands of its post-ops take them from the last down.
#define SLOT_A 0
#define SLOT_B 1
#define SLOT_C 2
#define SLOT_D 3
#define NUM_SLOTS 6

#define MAX_POST_OPS 10

// The element types that device memory holds. A boolean is stored as the float 0 or 1. The types
// before STORAGE_I32 are floats once they are loaded.
#define STORAGE_F32 0
#define STORAGE_F16 1
#define STORAGE_U8 2
#define STORAGE_I8 3
#define STORAGE_BF16 4  // Only the weights of matmuls have this type.
#define STORAGE_I32 5
#define STORAGE_I64 6

// One number for each of the six axes over which every shader works: a position, the extents or the
// strides. A thread handles four consecutive channels at a time, as one vec4.
STRUCT(Index) {
  int outer;
  int group;
  int batch;
  int y;
  int x;
  int channel;
  int padding0;
  int padding1;
};

// A strided tensor. The offset and the strides count elements from the start of its binding.
STRUCT(TensorDesc) {
  Index strides;
  int offset;
  int channels;
  int padding0;
  int padding1;
};

// A GPU takes dozens of instructions to divide. For a dividend under 2^31, this takes three:
//
//   n / value = (n + n * multiplier / 2^32) / 2^shift
//
// See Granlund and Montgomery, "Division by Invariant Integers using Multiplication" (1994).
STRUCT(Divisor) {
  int value;
  int multiplier;
  int shift;
  int padding0;
};

// The numbers that one post-op takes.
STRUCT(Scalars) {
  float alpha;
  float beta;
  int padding0;
  int padding1;
};

STRUCT(Launch) {
  Index extents;
  Divisor by_vec4s;  // These five divide by the extents. This one counts the channels in vec4s.
  Divisor by_x;
  Divisor by_y;
  Divisor by_batch;
  Divisor by_group;
  TensorDesc result;
  TensorDesc inputs[NUM_SLOTS];
  Scalars post_ops[MAX_POST_OPS];
  int num_items;        // The vec4s of the result, the rows of a reduction, or the tiles of a GEMM.
  int first_workgroup;  // Long work is cut into several dispatches, and this one starts here.
  int padding0;
  int padding1;
};

#endif
