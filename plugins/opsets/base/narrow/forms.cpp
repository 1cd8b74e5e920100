// The narrow forms of `base` nodes. For int8 this is the one place that matches the QDQ patterns
//
//   quantize(clamp(operator(dequantize(x), ...)))      to  int8.operator(x, ...)
//   quantize(clamp(quantized_matmul(x, w) + bias))     to  int8.matmul(x, w, bias)
//   quantize(reshape(dequantize(x))), on one grid      to  reshape(x)
//
// in which the clamp, or a ReLU, is optional.
#include "hexrun/base/int8.hpp"
#include "hexrun/base/term.hpp"
#include "hexrun/sdk/epilogue.hpp"
#include "narrow/int8.hpp"

namespace hexrun::base {
namespace {

/// Integers with the grid that they lie on.
struct OnGrid {
  Value integers;
  sdk::Quantization grid;
};

std::optional<OnGrid> on_grid(Value integers, Value scale, Value zero) {
  const std::optional<double> step = scale.scalar();
  const std::optional<double> zero_point = zero.scalar();
  const bool is_byte = integers.dtype() == HXR_I8 || integers.dtype() == HXR_U8;
  if (!is_byte || scale.dtype() != HXR_F32 || !zero_point || !step || !std::isnormal(*step) ||
      *step < 0) {
    return std::nullopt;
  }
  return OnGrid{integers, {static_cast<float>(*step), static_cast<int32_t>(*zero_point)}};
}

std::optional<OnGrid> before_dequantize(Value real) {
  if (!is(real.producer(), OpKind::kDequantize)) {
    return std::nullopt;
  }
  const Quantize op(real.producer());
  return on_grid(op.x(), op.scale(), op.zero());
}

/// Builds one `int8` node from the nodes before a `quantize`.
class Int8Form {
 public:
  Int8Form(const OnGrid& output, Builder builder) : output_(output), builder_(builder) {}

  Values of(Value real) {
    const std::optional<Activation> last = as<Activation>(real.producer());
    if (last && last->clamp_bounds() && !before_dequantize(last->x())) {
      bounds_ = *last->clamp_bounds();
      real = real.only_user() ? Value(last->x()) : Value();
    }
    // What others read too would be computed twice.
    if (!real || !real.only_user() || !real.producer()) {
      return {};
    }
    const Node head = real.producer();
    if (is(head, OpKind::kQuantizedConv, OpKind::kQuantizedMatMul)) {
      return of_linear(Linear(head), Linear(head).bias());
    }
    for (size_t i = 0; is(head, OpKind::kAdd) && i < 2; ++i) {
      const Node product = head.input(i).producer();
      if (is(product, OpKind::kQuantizedMatMul) && head.input(i).only_user() &&
          sdk::is_matmul_bias(head.input(1 - i), product)) {
        return of_linear(Linear(product), head.input(1 - i));
      }
    }
    return has_int8_form(head) ? of_operator(head) : of_movement(head);
  }

 private:
  Values of_linear(const Linear& op, Value bias) {
    const bool is_conv = Conv::matches(op);
    const std::optional<OnGrid> x = on_grid(op.x(), op.x_scale(), op.x_zero());
    if (!x || !op.weights().is_constant() || size_of(op.weights().dtype()) != 1 ||
        (!is_conv && op.weights().rank() != 2) || (bias && !bias.is_constant())) {
      return {};
    }
    const int64_t axis = is_conv ? 0 : 1;
    const int64_t channels = op.weights().shape()[axis];
    const auto is_per_channel = [&](Value parameter) {
      const int64_t own_axis = axis - (op.weights().rank() - parameter.rank());
      return parameter.is_constant() &&
             parameter.type().size() == (own_axis >= 0 ? parameter.shape()[own_axis] : 1);
    };
    if (channels == 0 || !is_per_channel(op.weight_scale()) || !is_per_channel(op.weight_zero())) {
      return {};
    }
    std::vector<double> scales = op.weight_scale().load().to_vector<double>();
    Shape zeros = op.weight_zero().load().to_vector<int64_t>();
    scales.resize(channels, double{scales[0]});
    zeros.resize(channels, int64_t{zeros[0]});
    sdk::Attributes attributes = attributes_but(op);
    attributes.emplace_back("weight_scales", scales);
    attributes.emplace_back("weight_zeros", zeros);
    grids_ = {x->grid};
    if (is_conv) {
      return add("conv", op, {op.x(), op.weights(), Conv(op).pads(), bias}, attributes);
    }
    if (bias && bias.rank() != 1) {
      bias = builder_.op("reshape", {bias, builder_.ints({channels})});
    }
    return add("matmul", op, {op.x(), op.weights(), bias}, attributes);
  }

  Values of_operator(Node head) {
    if (Linear::matches(head)) {
      return {};  // One whose weights are constant integers is a `quantized_` operator by now.
    }
    Values inputs = head.inputs();
    const bool is_all_data = Binary::matches(head) || Concat::matches(head);
    for (Value& input : std::span(inputs).first(is_all_data ? inputs.size() : 1)) {
      const std::optional<OnGrid> source = before_dequantize(input);
      if (!source) {
        return {};
      }
      input = source->integers;
      grids_.push_back(source->grid);
    }
    return add(head.get()->op, head, inputs, attributes_but(head));
  }

  Values of_movement(Node head) const {
    const bool only_moves = Reshape::matches(head) || is(head, OpKind::kTranspose, OpKind::kSlice);
    const std::optional<OnGrid> source =
        only_moves ? before_dequantize(head.input(0)) : std::nullopt;
    if (!source || source->grid != output_.grid || bounds_ != ClampBounds() ||
        source->integers.dtype() != output_.integers.dtype()) {
      return {};
    }
    Values inputs = head.inputs();
    inputs[0] = source->integers;
    return builder_.copy(head, inputs);
  }

  Values add(const char* op, Node head, const Values& inputs, sdk::Attributes attributes) const {
    std::vector<double> scales;
    Shape zeros;
    for (const sdk::Quantization& grid : grids_) {
      scales.push_back(grid.scale);
      zeros.push_back(grid.zero);
    }
    attributes.insert(attributes.end(), {{"input_scales", scales},
                                         {"input_zeros", zeros},
                                         {"output_scale", output_.grid.scale},
                                         {"output_zero", output_.grid.zero},
                                         {"output_type", output_.integers.dtype()},
                                         {"bounds", std::vector{bounds_.min, bounds_.max}}});
    return builder_.node({.op = op,
                          .inputs = inputs,
                          .attributes = std::move(attributes),
                          .domain = kInt8Domain,
                          .name = head.name()});
  }

  OnGrid output_;
  Builder builder_;
  ClampBounds bounds_;
  std::vector<sdk::Quantization> grids_;
};

/// The tensor that `real` was widened from, or null.
Value halves_behind(Value real) {
  const bool is_cast = is(real.producer(), OpKind::kCast) && real.dtype() == HXR_F32;
  return is_cast && real.producer().input(0).dtype() == HXR_F16 ? real.producer().input(0)
                                                                : Value();
}

/// Those operators whose floats are all data. Others hold scales or coordinates, which need f32.
bool has_f16_form(Node node) {
  return Unary::matches(node) || Binary::matches(node) || Pool::matches(node) ||
         Reduce::matches(node) || Reshape::matches(node) ||
         is(node, OpKind::kConv, OpKind::kConvTranspose, OpKind::kMatMul, OpKind::kAttention,
            OpKind::kSoftmax, OpKind::kLogSoftmax, OpKind::kLayerNorm, OpKind::kWhere,
            OpKind::kTranspose, OpKind::kExpand, OpKind::kConcat, OpKind::kSplit, OpKind::kSlice,
            OpKind::kPad, OpKind::kGather, OpKind::kResize);
}

Values f16_form(Node node, Builder builder) {
  if (is(node, OpKind::kCast, OpKind::kNarrow) && node.output().dtype() == HXR_F16) {
    const Value halves = halves_behind(node.input(0));
    return halves ? Values{halves} : Values();
  }
  Values inputs = node.inputs();
  const auto data = std::span(inputs).first(Resize::matches(node) ? 1 : inputs.size());
  const auto is_wide = [](Value value) { return value && value.dtype() == HXR_F32; };
  if (!has_f16_form(node) || std::ranges::none_of(data, is_wide)) {
    return {};
  }
  for (Value& input : data) {
    if (is_wide(input)) {
      input = halves_behind(input) ? halves_behind(input) : Term(builder, input).as(HXR_F16);
    }
  }
  Values results = builder.copy(node, inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = is_wide(node.output(i)) ? Term(builder, results[i]).as(HXR_F32) : results[i];
  }
  return results;
}

}  // namespace

Values narrow_form(Node node, hxr_dtype dtype, Builder builder) {
  if (dtype == HXR_F16) {
    return f16_form(node, builder);
  }
  if (dtype != HXR_I8 || !is(node, OpKind::kQuantize)) {
    return {};
  }
  const Quantize last(node);
  const std::optional<OnGrid> output = on_grid(node.output(), last.scale(), last.zero());
  return output ? Int8Form(*output, builder).of(last.x()) : Values();
}

}  // namespace hexrun::base
