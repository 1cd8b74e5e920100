// Addresses, loads and stores the vec4s of strided tensors. A shader that has parameters of its own
// defines OWN_PARAMS as their type before it includes this file.
#include "params.h"

STRUCT(Params) {
  Launch of_launch;
#ifdef OWN_PARAMS
  OWN_PARAMS of_shader;
#endif
};

UNIFORMS(Params);

#define launch uniforms.of_launch
#define params uniforms.of_shader
#define workgroup_id (launch.first_workgroup + grid_position)
#define global_id (workgroup_id * WORKGROUP_SIZE + local_id)

// Defines `compute` for a shader that has `compute_item`. An early return would do the same, but
// PanVK's compiler then unrolls no loop after it.
#define A_THREAD_FOR_EACH_ITEM                                     \
  INLINE void compute(Bindings io) {                               \
    if (global_id < launch.num_items) { compute_item(io); }        \
  }

// A tensor's width is 4 if each of its vec4s is whole, contiguous and aligned, so that one access
// moves it. Otherwise the width is 1.
CONSTANT(RESULT_STORAGE, 0); CONSTANT(RESULT_WIDTH, 4);
CONSTANT(STORAGE_0, 0); CONSTANT(WIDTH_0, 4);
CONSTANT(STORAGE_1, 0); CONSTANT(WIDTH_1, 4);
CONSTANT(STORAGE_2, 0); CONSTANT(WIDTH_2, 4);
CONSTANT(STORAGE_3, 0); CONSTANT(WIDTH_3, 4);
CONSTANT(STORAGE_4, 0); CONSTANT(WIDTH_4, 4);
CONSTANT(STORAGE_5, 0); CONSTANT(WIDTH_5, 4);

// If this is 1, only the axes x and `channel` have extents over 1.
CONSTANT(IS_FLAT, 0);

#define OF_SLOT(name, slot)                                                   \
  (slot == 0 ? name##0 : slot == 1 ? name##1 : slot == 2 ? name##2            \
                       : slot == 3 ? name##3 : slot == 4 ? name##4 : name##5)

INLINE int storage_in(int slot) { return OF_SLOT(STORAGE_, slot); }
INLINE int width_in(int slot) { return OF_SLOT(WIDTH_, slot); }

INLINE int bytes_of(int storage) {
  return storage == STORAGE_F16 || storage == STORAGE_BF16 ? 2
         : storage == STORAGE_U8 || storage == STORAGE_I8  ? 1
                                                           : 4;
}

INLINE int quotient(int dividend, Divisor by) {
  return int((mul_hi(uint(dividend), uint(by.multiplier)) + uint(dividend)) >> by.shift);
}

INLINE int modulo(int dividend, Divisor by) { return dividend - quotient(dividend, by) * by.value; }

// A signed division by a constant costs a few more instructions than these do.
#define DIV(dividend, divisor) int(uint(dividend) / uint(divisor))
#define MOD(dividend, divisor) int(uint(dividend) % uint(divisor))

INLINE Index origin() {
  Index at = {0, 0, 0, 0, 0, 0, 0, 0};
  return at;
}

// Returns the position with this number among the five outer axes, counting in row-major order.
INLINE Index pixel_of(Bindings io, int number) {
  Index at = origin();
  if (IS_FLAT != 0) {
    at.x = number;
    return at;
  }
  at.x = modulo(number, launch.by_x);
  number = quotient(number, launch.by_x);
  at.y = modulo(number, launch.by_y);
  number = quotient(number, launch.by_y);
  at.batch = modulo(number, launch.by_batch);
  number = quotient(number, launch.by_batch);
  at.group = modulo(number, launch.by_group);
  at.outer = quotient(number, launch.by_group);
  return at;
}

// Returns the position of the vec4 with this number.
INLINE Index index_of(Bindings io, int item) {
  Index at = pixel_of(io, quotient(item, launch.by_vec4s));
  at.channel = 4 * modulo(item, launch.by_vec4s);
  return at;
}

// Returns the offset of an element in the tensor's binding, in elements.
INLINE int address(TensorDesc tensor, Index at) {
  Index strides = tensor.strides;
  return tensor.offset + at.outer * strides.outer + at.group * strides.group +
         at.batch * strides.batch + at.y * strides.y + at.x * strides.x +
         at.channel * strides.channel;
}

// Starts the load of a vec4, with no branch, and returns its bits for `decode`. Only `count` of its
// channels exist, which must be at least 1. The others repeat the last of those. `first` counts
// accesses, which are vec4s or elements as the tensor's width says.
INLINE ivec4 fetch_access(Bindings io, int slot, int first, int count) {
  int bytes = bytes_of(storage_in(slot));
  if (width_in(slot) == 1) {
    int stride = launch.inputs[slot].strides.channel;
    return make_ivec4(read_element(io, slot, bytes, first),
                      read_element(io, slot, bytes, first + min(count - 1, 1) * stride),
                      read_element(io, slot, bytes, first + min(count - 1, 2) * stride),
                      read_element(io, slot, bytes, first + min(count - 1, 3) * stride));
  }
  if (bytes == 4) {
    return read_quad(io, slot, first);
  }
  if (bytes == 2) {
    ivec2 pair = read_pair(io, slot, first);
    return make_ivec4(pair.x, pair.y, 0, 0);
  }
  return make_ivec4(read_word(io, slot, first), 0, 0, 0);
}

// Does the same for an address in elements.
INLINE ivec4 fetch(Bindings io, int slot, int first, int count) {
  return fetch_access(io, slot, width_in(slot) == 4 ? first >> 2 : first, count);
}

INLINE float decode_element(int storage, int bits) {
  return storage == STORAGE_F32    ? intBitsToFloat(bits)
         : storage == STORAGE_F16  ? unpack_fp16s(bits).x
         : storage == STORAGE_BF16 ? intBitsToFloat(bits << 16)
         : storage == STORAGE_U8   ? float(bits & 255)
                                   : float(signed_byte(bits, 0));
}

INLINE vec4 decode(int slot, ivec4 bits) {
  int storage = storage_in(slot);
  if (width_in(slot) == 4 && storage == STORAGE_F16) {
    vec2 low = unpack_fp16s(bits.x);
    vec2 high = unpack_fp16s(bits.y);
    return make_vec4(low.x, low.y, high.x, high.y);
  }
  if (width_in(slot) == 4 && storage == STORAGE_BF16) {
    return as_floats(make_ivec4(bits.x << 16, bits.x & -65536, bits.y << 16, bits.y & -65536));
  }
  if (width_in(slot) == 4 && bytes_of(storage) == 1) {
    bits = make_ivec4(bits.x, bits.x >> 8, bits.x >> 16, bits.x >> 24);
  }
  return make_vec4(decode_element(storage, bits.x), decode_element(storage, bits.y),
                   decode_element(storage, bits.z), decode_element(storage, bits.w));
}

INLINE float read_float(Bindings io, int slot, int element) {
  int storage = storage_in(slot);
  return decode_element(storage, read_element(io, slot, bytes_of(storage), element));
}

// Channels past the tensor's last one repeat it.
INLINE vec4 load(Bindings io, int slot, Index at) {
  TensorDesc tensor = launch.inputs[slot];
  return decode(slot, fetch(io, slot, address(tensor, at), tensor.channels - at.channel));
}

// Returns the value with `fill` in all but its first `count` channels.
INLINE vec4 with_tail(vec4 value, int count, float fill) {
  return make_vec4(count > 0 ? value.x : fill, count > 1 ? value.y : fill,
                   count > 2 ? value.z : fill, count > 3 ? value.w : fill);
}

// Loads a vec4 that may not exist, with no branch. What does not exist is 0.
INLINE vec4 load_or_zero(Bindings io, int slot, Index at, bool exists) {
  TensorDesc tensor = launch.inputs[slot];
  int first = address(tensor, at);
  int remaining = tensor.channels - at.channel;
  int count = exists ? remaining : 0;
  vec4 value = decode(slot, fetch(io, slot, count > 0 ? first : 0, max(count, 1)));
  return width_in(slot) == 1 ? with_tail(value, count, 0.0f) : count > 0 ? value : splat(0.0f);
}

// A finite number stays finite in fp16, so that an attention mask of -1e38 does not become an
// infinity, of which a softmax would make NaN.
INLINE vec4 saturate_to_fp16(vec4 value) {
  return where(is_finite(value), fmin(fmax(value, splat(-65504.0f)), splat(65504.0f)), value);
}

// Returns the low bytes of four integers as one word.
INLINE int pack_bytes(ivec4 bytes) {
  return (bytes.x & 255) | (bytes.y & 255) << 8 | (bytes.z & 255) << 16 | bytes.w << 24;
}

INLINE void write_float(Bindings io, int element, float value) {
  if (RESULT_STORAGE == STORAGE_F32) {
    write_word(io, element, floatBitsToInt(value));
  } else if (RESULT_STORAGE != STORAGE_F16) {
    write_byte(io, element, int(value));
#if FP16_STORAGE
  } else {
    write_fp16(io, element, value);
#endif
  }
}

INLINE void write_vec4(Bindings io, int i, vec4 value) {
  if (RESULT_STORAGE == STORAGE_F32) {
    write_quad(io, i, as_ints(value));
  } else if (RESULT_STORAGE != STORAGE_F16) {
    write_word(io, i, pack_bytes(to_ints(value)));
#if FP16_STORAGE
  } else {
    write_fp16_vec4(io, i, value);
#endif
  }
}

// Stores a vec4 of the result. Channels past the result's last one are dropped.
INLINE void store(Bindings io, Index at, vec4 value) {
  TensorDesc result = launch.result;
  int first = address(result, at);
  if (RESULT_STORAGE == STORAGE_F16) {
    value = saturate_to_fp16(value);
  }
  if (RESULT_WIDTH == 4) {
    write_vec4(io, first >> 2, value);
    return;
  }
  int remaining = result.channels - at.channel;
  int stride = result.strides.channel;
  write_float(io, first, value.x);
  if (remaining > 1) {
    write_float(io, first + stride, value.y);
  }
  if (remaining > 2) {
    write_float(io, first + 2 * stride, value.z);
  }
  if (remaining > 3) {
    write_float(io, first + 3 * stride, value.w);
  }
}
