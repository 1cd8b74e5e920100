// All that one dispatch of a kernel is told. C++, GLSL and OpenCL C each include this file.
//
// Every struct is a multiple of 16 bytes and no array holds plain numbers, so Vulkan's layout for
// uniforms is the same as C's.
#ifndef HEXRUN_GPU_TASK_H
#define HEXRUN_GPU_TASK_H

// Of every workgroup. It is the most that Vulkan promises.
#define THREADS 128

// A kernel reads its own two inputs, and then the operands of its chain.
#define SLOT_A 0
#define SLOT_B 1
#define SLOT_CHAIN 2
#define SLOTS 6
#define LONGEST_CHAIN 8

#define STORED_F32 0
#define STORED_F16 1
#define STORED_I32 2
#define STORED_I64 3

// An instruction's other operand is a slot, or one of these.
#define SOURCE_ALPHA (-1)
#define SOURCE_SELF (-2)

#define OP_ADD 0
#define OP_MUL 1
#define OP_CLAMP 2
#define OP_SUB 3
#define OP_DIV 4
#define OP_MAX 5
#define OP_MIN 6
#define OP_POW 7
#define OP_EQUAL 8
#define OP_LESS 9
#define OP_LESS_EQUAL 10
#define OP_PRELU 11
#define OP_SELECT 12
#define OP_ABS 13
#define OP_FLOOR 14
#define OP_CEIL 15
#define OP_ROUND 16
#define OP_ROUND_AWAY 17
#define OP_SQRT 18
#define OP_EXP 19
#define OP_LOG 20
#define OP_ERF 21
#define OP_TANH 22
#define OP_SIGMOID 23
#define OP_SILU 24
#define OP_GELU 25
#define OP_GELU_TANH 26
#define OP_HARD_SIGMOID 27
#define OP_HARD_SWISH 28
#define OP_NOT_ZERO 29

// What a kernel that has several uses is to do. A reduction's mode is the OP that it combines by.
#define MODE_DEPTHWISE 0
#define MODE_MAX_POOL 1
#define MODE_AVERAGE_POOL 2
#define MODE_SOFTMAX 3
#define MODE_LAYER_NORM 4
#define MODE_RMS_NORM 5

// A place in the six axes that every kernel works over. A thread takes four channels at a time,
// which is called a quad.
STRUCT(Index) {
  int outer;
  int group;
  int image;
  int y;
  int x;
  int channel;
  int padding0;
  int padding1;
};

// A strided tensor, in elements from the start of its binding.
STRUCT(Operand) {
  Index strides;
  int offset;
  int channels;
  int storage;
  int is_vector;  // Each quad is whole, contiguous and aligned.
};

// One step of the elementwise work that is done on a result before it is stored.
STRUCT(Instruction) {
  int op;
  int source;
  int is_swapped;  // The running value is the right operand.
  int padding0;
  float alpha;
  float beta;
  int padding1;
  int padding2;
};

// Tap `t` at position `p` reads cell `p * stride + t * dilation - before`.
STRUCT(Slide) {
  int taps;
  int stride;
  int dilation;
  int before;
  int cells;
  int counted_begin;  // The cells, padding included, that an average divides by.
  int counted_end;
  int table;  // Where `resample` finds this axis's taps.
};

STRUCT(Task) {
  Index extents;
  Operand result;
  Operand inputs[SLOTS];
  Instruction chain[LONGEST_CHAIN];
  Slide along_y;
  Slide along_x;

  int chain_length;
  int items;  // Quads of the result; for a product, its tiles.
  int mode;
  float number;  // A fill, or an epsilon.

  int lanes;        // Threads that share one reduction.
  int lane_step;    // Between two of those in a workgroup.
  int split_quads;  // Of a product's depth, for each `outer`; 0 if it is not split.
  int first_group;  // A long launch is several dispatches.

  int least_index;  // A gather's indices are from this, and below `index_limit`.
  int index_limit;
  int index_step;
  int padding1;
};

#endif
