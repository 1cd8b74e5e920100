// The parameters of linear.comp and unpack_weights.comp.
#ifndef HEXRUN_GPU_LINEAR_H
#define HEXRUN_GPU_LINEAR_H

#include "params.h"

#define SLOT_GAINS 2
#define SLOT_PARTNER 5

// The weights are *lines* of N words, along x. A line of floats is one row of the K x N matrix.
// A line of codes has as many rows as fill a word, from its lowest bits up. The lines of codes are
// followed by a line of fp32 scales for each block, and then perhaps by as many of zero points.
STRUCT(LinearParams) {
  Divisor by_rows;  // These are the rows of the result.
  Divisor by_lines_per_block;
  int num_lines;  // This leaves out the scales and the zero points.
  int num_blocks;
  float epsilon;
  int padding0;
};

#endif
