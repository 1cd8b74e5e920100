// Each result is a weighted sum of some cells along y and x: resizing, and padding of any mode.
//
// B holds a table for each axis. It starts with a word for each position and one more, which say
// where that position's taps begin. A tap is a cell and a weight. With no tap, the result is a fill.
#include "post_ops.glsl"

SHARED(1);

void compute(Launch k) {
  if (item_number >= task.items) {
    return;
  }
  Index at = index_of(k, item_number);
  int y_begin = read_word(k, SLOT_B, task.along_y.table + at.y);
  int y_end = read_word(k, SLOT_B, task.along_y.table + at.y + 1);
  int x_begin = read_word(k, SLOT_B, task.along_x.table + at.x);
  int x_end = read_word(k, SLOT_B, task.along_x.table + at.x + 1);
  Sum sum = empty_sum();
  Index cell = at;
  for (int y = y_begin; y < y_end; y += 2) {
    cell.y = read_word(k, SLOT_B, y);
    float weight = intBitsToFloat(read_word(k, SLOT_B, y + 1));
    for (int x = x_begin; x < x_end; x += 2) {
      cell.x = read_word(k, SLOT_B, x);
      float both = weight * intBitsToFloat(read_word(k, SLOT_B, x + 1));
      sum = with_term(sum, both * load(k, SLOT_A, cell));
    }
  }
  finish(k, at, y_begin == y_end || x_begin == x_end ? splat(task.number) : total_of(sum));
}
