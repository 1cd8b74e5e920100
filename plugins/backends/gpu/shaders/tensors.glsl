// Addresses, loads and stores the vec4s of strided tensors.

int divide_up(int dividend, int divisor) { return (dividend + divisor - 1) / divisor; }

// Returns the position of the result's vec4 with this number, counting in row-major order.
Index index_of(Bindings io, int item) {
  int channel_vec4s = divide_up(params.extents.channel, 4);
  Index at = params.extents;
  at.channel = item % channel_vec4s * 4;
  item /= channel_vec4s;
  at.x = item % params.extents.x;
  item /= params.extents.x;
  at.y = item % params.extents.y;
  item /= params.extents.y;
  at.batch = item % params.extents.batch;
  item /= params.extents.batch;
  at.group = item % params.extents.group;
  at.outer = item / params.extents.group;
  return at;
}

// Returns the offset of an element in the tensor's binding, in elements.
int address(TensorDesc tensor, Index at) {
  Index strides = tensor.strides;
  return tensor.offset + at.outer * strides.outer + at.group * strides.group +
         at.batch * strides.batch + at.y * strides.y + at.x * strides.x +
         at.channel * strides.channel;
}

// Loads the vec4 whose first element has the address `first` and belongs to `channel`. Channels
// past the tensor's last one read as 0.
vec4 load_from(Bindings io, int slot, TensorDesc tensor, int first, int channel) {
  if (tensor.is_vectorized != 0) {
    return read_vec4(io, slot, tensor.storage, first >> 2);
  }
  int remaining = tensor.channels - channel;
  int stride = tensor.strides.channel;
  vec4 value = splat(0.0f);
  value.x = read_float(io, slot, tensor.storage, first);
  if (remaining > 1) {
    value.y = read_float(io, slot, tensor.storage, first + stride);
  }
  if (remaining > 2) {
    value.z = read_float(io, slot, tensor.storage, first + 2 * stride);
  }
  if (remaining > 3) {
    value.w = read_float(io, slot, tensor.storage, first + 3 * stride);
  }
  return value;
}

vec4 load(Bindings io, int slot, Index at) {
  TensorDesc tensor = params.inputs[slot];
  return load_from(io, slot, tensor, address(tensor, at), at.channel);
}

// A finite number stays finite in fp16, so that an attention mask of -1e38 does not become an
// infinity, of which a softmax would make NaN.
vec4 saturate_to_fp16(vec4 value) {
  return where(is_finite(value), clamp(value, splat(-65504.0f), splat(65504.0f)), value);
}

// Stores a vec4 of the result. Channels past the result's last one are dropped.
void store(Bindings io, Index at, vec4 value) {
  TensorDesc result = params.result;
  int first = address(result, at);
  if (FP16 != 0 && result.storage == STORAGE_F16) {
    value = saturate_to_fp16(value);
  }
  if (result.is_vectorized != 0) {
    write_vec4(io, result.storage, first >> 2, value);
    return;
  }
  int remaining = result.channels - at.channel;
  int stride = result.strides.channel;
  write_float(io, result.storage, first, value.x);
  if (remaining > 1) {
    write_float(io, result.storage, first + stride, value.y);
  }
  if (remaining > 2) {
    write_float(io, result.storage, first + 2 * stride, value.z);
  }
  if (remaining > 3) {
    write_float(io, result.storage, first + 3 * stride, value.w);
  }
}

// An int64 as two 32-bit words, since 64-bit integers are an optional feature of both APIs.
STRUCT(Int64) {
  int low;
  int high;
};

// Reads an element of an int32 or int64 tensor.
Int64 read_integer(Bindings io, int slot, int element) {
  bool is_int64 = params.inputs[slot].storage == STORAGE_I64;
  Int64 value;
  value.low = read_word(io, slot, is_int64 ? 2 * element : element);
  value.high = is_int64 ? read_word(io, slot, 2 * element + 1) : value.low >> 31;
  return value;
}

bool fits_int32(Int64 value) { return value.high == value.low >> 31; }
