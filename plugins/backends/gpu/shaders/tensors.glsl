// Finds, loads and stores the quads of strided operands.

int divide_up(int dividend, int divisor) { return (dividend + divisor - 1) / divisor; }

// The quad with this number, when they are counted in row-major order.
Index index_of(Launch k, int item) {
  int quads = divide_up(task.extents.channel, 4);
  Index at = task.extents;
  at.channel = item % quads * 4;
  item /= quads;
  at.x = item % task.extents.x;
  item /= task.extents.x;
  at.y = item % task.extents.y;
  item /= task.extents.y;
  at.image = item % task.extents.image;
  item /= task.extents.image;
  at.group = item % task.extents.group;
  at.outer = item / task.extents.group;
  return at;
}

int address(Operand operand, Index at) {
  Index by = operand.strides;
  return operand.offset + at.outer * by.outer + at.group * by.group + at.image * by.image +
         at.y * by.y + at.x * by.x + at.channel * by.channel;
}

// The quad that starts at element `first`, which is of `channel`. Channels that do not exist are 0.
vec4 load_from(Launch k, int slot, Operand operand, int first, int channel) {
  if (operand.is_vector != 0) {
    return read_quad(k, slot, operand.storage, first >> 2);
  }
  int left = operand.channels - channel;
  int gap = operand.strides.channel;
  vec4 value = splat(0.0f);
  value.x = read_one(k, slot, operand.storage, first);
  if (left > 1) {
    value.y = read_one(k, slot, operand.storage, first + gap);
  }
  if (left > 2) {
    value.z = read_one(k, slot, operand.storage, first + 2 * gap);
  }
  if (left > 3) {
    value.w = read_one(k, slot, operand.storage, first + 3 * gap);
  }
  return value;
}

vec4 load(Launch k, int slot, Index at) {
  Operand operand = task.inputs[slot];
  return load_from(k, slot, operand, address(operand, at), at.channel);
}

// A finite number stays finite as a half, so that a mask of -1e38 does not become an infinity.
vec4 saturated(vec4 value) {
  return pick(is_finite(value), clamp(value, splat(-65504.0f), splat(65504.0f)), value);
}

void store(Launch k, Index at, vec4 value) {
  Operand result = task.result;
  int first = address(result, at);
  if (HALVES != 0 && result.storage == STORED_F16) {
    value = saturated(value);
  }
  if (result.is_vector != 0) {
    write_quad(k, result.storage, first >> 2, value);
    return;
  }
  int left = result.channels - at.channel;
  int gap = result.strides.channel;
  write_one(k, result.storage, first, value.x);
  if (left > 1) {
    write_one(k, result.storage, first + gap, value.y);
  }
  if (left > 2) {
    write_one(k, result.storage, first + 2 * gap, value.z);
  }
  if (left > 3) {
    write_one(k, result.storage, first + 3 * gap, value.w);
  }
}

// An integer of either width, as its two words.
STRUCT(Integer) {
  int low;
  int high;
};

Integer read_integer(Launch k, int slot, int element) {
  bool is_wide = task.inputs[slot].storage == STORED_I64;
  Integer value;
  value.low = read_word(k, slot, is_wide ? 2 * element : element);
  value.high = is_wide ? read_word(k, slot, 2 * element + 1) : value.low >> 31;
  return value;
}

bool fits_a_word(Integer value) { return value.high == value.low >> 31; }
