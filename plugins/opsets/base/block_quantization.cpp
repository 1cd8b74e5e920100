// Weights of 2, 4 or 8 bits, with a scale and a zero point for each block of a row:
//
//   block_dequantize    W[n, k] = (code[n, k] - zeros[n, k / block]) × scales[n, k / block]
//   block_matmul        y[..., n] = Σ over k of x[..., k] × W[n, k]
//   block_quantize      code[n, k] = saturate(round(w[k, n] / scales[n, k / block]) + zero)
//
// `block_matmul` is a composite, so a backend that lacks it gets a plain matmul with float weights.
// `block_quantize` is only ever folded: it lets a rewrite pack weights when a backend loads them.
#include <bit>

#include "checks.hpp"
#include "common/block_codes.hpp"

namespace hexrun::base {
namespace {

BlockFormat checked_format(Node node) {
  const BlockFormat format = BlockFormat::of(node);
  require(format.bits == 2 || format.bits == 4 || format.bits == 8,
          "a code must have 2, 4 or 8 bits, but has ", format.bits);
  require(format.block > 0 && format.block <= kMaxElements && format.block * format.bits % 8 == 0,
          "a block must be a positive number of whole bytes, but has ", format.block, " codes of ",
          format.bits, " bits");
  count_elements(Shape{format.k});
  return format;
}

/// Returns the type of W.
Type weights_of(const BlockQuantized& op, Inputs inputs) {
  const BlockFormat format = checked_format(op);
  const TensorView codes = inputs[op.codes()];
  const TensorView scales = inputs[op.scales()];
  require(codes.dtype == HXR_U8 && codes.rank > 0 &&
              may_equal(codes.shape().back(), format.row_bytes()),
          "the codes must be u8 with rows of ", format.row_bytes(), " bytes, but are ", codes);
  Shape shape = codes.copy_shape();
  shape.back() = format.blocks();
  require_kind(scales, Kind::kFloat);
  supported_if(scales.dtype != HXR_F64, "scales of f64 are not implemented");
  for (const sdk::Operand& operand : {op.scales(), op.zeros()}) {
    if (inputs.has(operand)) {
      require_same_dtype(scales, inputs[operand]);
      require(may_match(inputs[operand].shape(), shape), "the scales and the zero points must be ",
              shape, ", but one is ", inputs[operand]);
    }
  }
  shape.back() = format.k;
  return {scales.dtype, shape};
}

Types infer_block_dequantize(Node node, Inputs inputs) {
  return {weights_of(BlockQuantized(node), inputs)};
}

void run_block_dequantize(Node node, Call call) {
  const BlockQuantized op(node);
  const BlockFormat format = BlockFormat::of(node);
  const auto floats = [&](const sdk::Operand& operand, int64_t row) {
    return operand ? call.input(operand).elements<const float>().data() + row * format.blocks()
                   : nullptr;
  };
  const uint8_t* codes = call.input(op.codes()).elements<const uint8_t>().data();
  const std::span<float> weights = call.output().elements<float>();
  sdk::parallel_for(format.k > 0 ? std::ssize(weights) / format.k : 0, [&](int64_t row, size_t) {
    format.dequantize_row(codes + row * format.row_bytes(), floats(op.scales(), row),
                          floats(op.zeros(), row), &weights[row * format.k]);
  });
}

Types infer_block_matmul(Node node, Inputs inputs) {
  const BlockQuantized op(node);
  const TensorView x = inputs[op.x()];
  const Type weights = weights_of(op, inputs);
  require(weights.shape.size() == 2, "the weights must be a matrix, but are ", weights.view());
  return {matmul_type(x, Type(weights.dtype, {op.k(), weights.shape[0]}).view())};
}

Values lower_block_matmul(Node node, Builder builder) {
  const BlockQuantized op(node);
  const Value weights = builder.op("block_dequantize", {op.codes(), op.scales(), op.zeros()},
                                   {{"bits", op.bits()}, {"block", op.block()}, {"k", op.k()}});
  return {builder.op("matmul", {op.x(), Term(builder, weights).transposed({1, 0})})};
}

Cost block_matmul_cost(Node node, Inputs /*inputs*/, const TensorView& output) {
  const BlockQuantized op(node);
  return {static_cast<uint64_t>(output.size()) * op.k(), text("Matmul", op.bits(), "Bit")};
}

Types infer_block_quantize(Node node, Inputs inputs) {
  const BlockFormat format = checked_format(node);
  const TensorView weights = inputs[0];
  node.integer("zero");  // This throws if the attribute is missing.
  require((weights.dtype == HXR_F32 || weights.dtype == HXR_I8 || weights.dtype == HXR_U8) &&
              weights.rank == 2 && may_equal(weights.dims[0], format.k),
          "the weights must be a matrix of f32, i8 or u8 with ", format.k, " rows, but are ",
          weights);
  const Shape blocks{weights.dims[1], format.blocks()};
  require(!inputs.has(1) || (inputs[1].dtype == HXR_F32 && may_match(inputs[1].shape(), blocks)),
          "the scales must be f32", blocks);
  return {{HXR_U8, {weights.dims[1], format.row_bytes()}}};
}

/// Rounds ties to even, and saturates. Adding 2^23 leaves the nearest integer in a float's low
/// bits, and floats that are not negative are ordered as their bits are. Unlike `rint`, this is
/// vectorised.
int32_t nearest_code(float real, int32_t largest) {
  constexpr float kShift = 0x1p23F;
  constexpr auto kZero = std::bit_cast<int32_t>(kShift);
  return std::clamp(std::bit_cast<int32_t>(real + kShift), kZero, kZero + largest) - kZero;
}

/// A task takes a strip of columns, so that it reads whole cache lines.
template <class T>
void quantize_columns(Node node, Call call) {
  constexpr int64_t kStrip = 64;
  const BlockFormat format = BlockFormat::of(node);
  const auto zero = static_cast<float>(node.integer("zero"));
  const int32_t largest = (1 << format.bits) - 1;
  const T* weights = call.input(0).elements<const T>().data();
  const float* scales = node.input(1) ? call.input(1).elements<const float>().data() : nullptr;
  uint8_t* codes = call.output().elements<uint8_t>().data();
  const int64_t columns = call.input(0).dims[1];
  const int64_t row_bytes = format.row_bytes();
  sdk::parallel_for((columns + kStrip - 1) / kStrip, [&](int64_t strip, size_t) {
    const int64_t first = strip * kStrip;
    const int64_t width = std::min(kStrip, columns - first);
    std::fill_n(codes + first * row_bytes, width * row_bytes, 0);
    std::array<T, kStrip> row{};
    std::array<float, kStrip> steps{};
    std::array<int32_t, kStrip> bytes{};
    steps.fill(1);
    for (int64_t k = 0; k < format.k; ++k) {
      for (int64_t i = 0; scales != nullptr && k % format.block == 0 && i < width; ++i) {
        steps[i] = scales[(first + i) * format.blocks() + k / format.block];
      }
      std::copy_n(weights + k * columns + first, width, row.begin());
      const auto shift = static_cast<int>(k * format.bits % 8);
      for (int64_t i = 0; i < kStrip; ++i) {
        bytes[i] |= nearest_code(static_cast<float>(row[i]) / steps[i] + zero, largest) << shift;
      }
      if (shift + format.bits == 8 || k + 1 == format.k) {
        uint8_t* to = codes + first * row_bytes + k * format.bits / 8;
        for (int64_t i = 0; i < width; ++i) {
          to[i * row_bytes] = static_cast<uint8_t>(bytes[i]);
        }
        bytes.fill(0);
      }
    }
  });
}

void run_block_quantize(Node node, Call call) {
  const hxr_dtype dtype = node.input(0).dtype();
  const auto integers = dtype == HXR_I8 ? quantize_columns<int8_t> : quantize_columns<uint8_t>;
  (dtype == HXR_F32 ? quantize_columns<float> : integers)(node, call);
}

}  // namespace

Ops block_quantization_ops() {
  return {
      {.name = op_name(OpKind::kBlockDequantize),
       .inputs = {2, 3},
       .attributes = "bits block k",
       .infer = infer_block_dequantize,
       .cost = named_cost,
       .run = run_block_dequantize},
      {.name = op_name(OpKind::kBlockMatMul),
       .inputs = {3, 4},
       .attributes = "bits block k int8",
       .flags = HXR_OP_HAS_MACS,
       .infer = infer_block_matmul,
       .lower = lower_block_matmul,
       .cost = block_matmul_cost},
      {.name = "block_quantize",
       .inputs = {1, 2},
       .attributes = "bits block k zero",
       .infer = infer_block_quantize,
       .run = run_block_quantize},
  };
}

}  // namespace hexrun::base
