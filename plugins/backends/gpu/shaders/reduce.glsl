// Combines A along the axis `outer`. It also adds up the parts of a product that was split.
#include "row_reduction.glsl"

void compute(Launch k) {
  Line line = line_of(k);
  vec4 total = reduced(k, line, task.mode);
  if (line.exists && line.at.outer == 0) {
    finish(k, line.at, total);
  }
}
