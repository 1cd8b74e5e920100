// The parameters of one dispatch, as the host writes them and a shader reads them. C++, GLSL and
// OpenCL C all include this file, so the three cannot disagree.
//
// Every struct is a multiple of 16 bytes, and no array holds plain numbers. Under those two rules
// Vulkan's layout for uniform buffers (std140) is the same as C's.
#ifndef HEXRUN_GPU_PARAMS_H
#define HEXRUN_GPU_PARAMS_H

// Every workgroup has this many threads, which is the most that Vulkan guarantees.
#define WORKGROUP_SIZE 128

// A slot is the binding of one input. A shader has two inputs of its own, A and B, and the operands
// of its post-ops follow them.
#define SLOT_A 0
#define SLOT_B 1
#define SLOT_POST_OPS 2
#define NUM_SLOTS 6

#define MAX_POST_OPS 8

// The element types that device memory holds. A boolean is stored as the float 0 or 1.
#define STORAGE_F32 0
#define STORAGE_F16 1
#define STORAGE_I32 2
#define STORAGE_I64 3

// The second operand of a post-op is a slot, or one of these.
#define SOURCE_ALPHA (-1)
#define SOURCE_SELF (-2)

// The opcodes of post-ops. That of an activation is OP_FIRST_ACTIVATION plus its ActivationKind.
#define OP_ADD 0
#define OP_MUL 1
#define OP_SUB 2
#define OP_DIV 3
#define OP_MAX 4
#define OP_MIN 5
#define OP_POW 6
#define OP_EQUAL 7
#define OP_LESS 8
#define OP_LESS_EQUAL 9
#define OP_PRELU 10
#define OP_SELECT 11
#define OP_ABS 12
#define OP_FLOOR 13
#define OP_CEIL 14
#define OP_ROUND 15
#define OP_ROUND_AWAY 16
#define OP_SQRT 17
#define OP_EXP 18
#define OP_LOG 19
#define OP_ERF 20
#define OP_NOT_ZERO 21
#define OP_FIRST_ACTIVATION 22

// The modes of sliding_window.comp.
#define MODE_DEPTHWISE 0
#define MODE_MAX_POOL 1
#define MODE_AVERAGE_POOL 2

// The modes of normalize.comp.
#define MODE_SOFTMAX 3
#define MODE_LAYER_NORM 4
#define MODE_RMS_NORM 5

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
  int storage;
  int is_vectorized;  // Each vec4 is whole, contiguous and aligned, so one access moves it.
};

// One elementwise operation that a shader applies to a result before it stores the result.
STRUCT(PostOp) {
  int opcode;
  int source;      // The second operand: a slot, SOURCE_ALPHA or SOURCE_SELF.
  int is_swapped;  // The running value is the right operand, and the source is the left one.
  int padding0;
  float alpha;
  float beta;
  int padding1;
  int padding2;
};

// A window that slides along one spatial axis. For output position p, tap t reads the input at
// p * stride + t * dilation - pad_begin.
STRUCT(Window) {
  int taps;
  int stride;
  int dilation;
  int pad_begin;
  int input_size;
  int counted_begin;  // An average divides by the taps in [counted_begin, counted_end).
  int counted_end;
  int table_offset;  // Where resample.comp finds the taps of this axis in B, in words.
};

STRUCT(Params) {
  Index extents;
  TensorDesc result;
  TensorDesc inputs[NUM_SLOTS];
  PostOp post_ops[MAX_POST_OPS];
  Window window_y;
  Window window_x;

  int num_post_ops;
  int num_items;  // The vec4s of the result, the rows of a reduction, or the tiles of a GEMM.
  int mode;       // A MODE_*, or the opcode by which reduce.comp combines.
  float scalar;   // The fill value of resample.comp, or the epsilon of normalize.comp.

  int lanes;            // How many threads share one row of a reduction.
  int lane_stride;      // The distance between two such threads in their workgroup.
  int split_k_vec4s;    // The length of a split-K slice, or 0 if K is not split.
  int first_workgroup;  // Long work is cut into several dispatches, and this one starts here.

  int index_min;  // A gather's indices must lie in [index_min, index_limit).
  int index_limit;
  int index_stride;  // The stride of the axis that a gather indexes.
  int padding0;
};

#endif
