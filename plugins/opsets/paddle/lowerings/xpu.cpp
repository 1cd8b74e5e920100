// The operators that Paddle-Lite fuses for the XPU, so that a model which holds them runs anywhere.
#include <cmath>
#include <map>

#include "hexrun/base/window.hpp"
#include "lowerings/window.hpp"

namespace hexrun::paddle {
namespace {

Value activate(const LoweringContext& context, Value x) {
  static const std::map<int64_t, std::string_view> names{
      {0, ""},     {1, "relu"},        {2, "sigmoid"}, {3, "tanh"},
      {4, "gelu"}, {14, "hard_swish"}, {16, "swish"},  {17, "relu6"}};
  const int64_t code = context.integer("act_type", 0);
  if (code == 5) {
    return context.op("leaky_relu", {x}, {{"alpha", context.real("act_param")}});
  }
  if (code == 15) {
    return context.op("hard_sigmoid", {x}, {{"alpha", context.real("act_param")}, {"beta", 0.5}});
  }
  supported_if(names.contains(code), "the act_type ", code, " is not implemented");
  return fused_activation(context, x, names.at(code));
}

Value float_filter(const LoweringContext& context) {
  supported_if(is_float(context.in("Filter").dtype()) && !context.flag("enable_int8"),
               "a quantised filter is not implemented");
  context.pass_over({"FilterMax", "BranchMax"});  // Only integers need their ranges.
  return context.in("Filter");
}

Value xpu_conv2d(LoweringContext& context) {
  const Window window(context, "Input");
  const Value filter = float_filter(context);
  require(filter.rank() == 4, "input 'Filter' must have rank 4, but is ", filter.type());
  Value result = context.op(
      "conv",
      {window.input(), filter, window.pads(filter.shape().subspan(2)), context.optional("Bias")},
      window.attributes({{"groups", context.integer("groups", 1)}}));
  result = window.restored(result);
  return activate(context, context.optional("Branch")
                               ? context.op("add", {result, context.in("Branch")})
                               : result);
}

Value xpu_fc(LoweringContext& context) {
  Value x = context.in("Input");
  Value filter = float_filter(context);
  require(filter.rank() == 2, "input 'Filter' must be a matrix, but is ", filter.type());
  int64_t axis = context.integer("in_num_col_dims", 1);
  axis = axis < 0 ? x.rank() - 1 : axis;
  if (context.flag("transpose_x")) {
    x = context.transposed(context.op("flatten", {x}, {{"axis", axis}}), {1, 0});
    axis = 1;
  }
  filter = context.flag("transpose_w") ? context.transposed(filter, {1, 0}) : filter;
  const Value product = dense(context, x, axis, context.scaled(filter, context.real("alpha", 1)));
  return activate(context, context.optional("Bias")
                               ? context.op("add", {product, context.in("Bias")})
                               : product);
}

constexpr std::array<int64_t, 4> kBlocksPerStage{3, 4, 6, 3};

bool is_variant_d(Node node) { return node.op().ends_with("_d"); }

/// In the order of the lists: the stem, and then each block's three and its shortcut, if it has
/// one.
std::vector<Shape> filter_shapes(bool variant_d) {
  std::vector<Shape> shapes =
      variant_d ? std::vector<Shape>{{32, 3, 3, 3}, {32, 32, 3, 3}, {64, 32, 3, 3}}
                : std::vector<Shape>{{64, 3, 7, 7}};
  int64_t channels = 64;
  int64_t width = 64;
  for (const int64_t blocks : kBlocksPerStage) {
    for (int64_t block = 0; block < blocks; ++block) {
      shapes.insert(shapes.end(),
                    {{width, channels, 1, 1}, {width, width, 3, 3}, {4 * width, width, 1, 1}});
      if (block == 0) {
        shapes.push_back({4 * width, channels, 1, 1});
      }
      channels = 4 * width;
    }
    width *= 2;
  }
  return shapes;
}

sdk::Types infer_resnet50(Node node, sdk::Inputs inputs) {
  const Slots slots(node);
  slots.in("Input");
  const TensorView x = inputs[slots.input_places("Input")[0]];
  require(x.dtype == HXR_F32 && x.rank == 4 && (x.dims[1] == 3 || !is_known(x.dims[1])),
          "input 'Input' must be f32[?,3,?,?], but is ", x);
  require(x.dims[2] != 0 && x.dims[3] != 0,
          "input 'Input' must have a height and a width above 0, but is ", x);
  require(slots.output_places("Output").size() == 1,
          "output 'Output' must have one tensor, but has ", slots.output_places("Output").size());
  const std::vector<Shape> shapes = filter_shapes(is_variant_d(node));
  for (const std::string_view slot : {"Filter", "Bias", "MaxFilter"}) {
    const Values list = slots.list(slot);
    require(list.size() == shapes.size(), "input '", slot, "' must have ", shapes.size(),
            " tensors, but has ", list.size());
    for (size_t i = 0; i < list.size(); ++i) {
      const Shape wanted = slot == "Filter" ? shapes[i] : Shape{shapes[i][0]};
      const TensorView found = list[i].type();
      const bool fits =
          slot == "MaxFilter" ? found.size() > 0 : std::ranges::equal(found.shape(), wanted);
      require(fits && (found.dtype == HXR_F32 || (found.dtype == HXR_I16 && slot == "Filter")),
              "tensor ", i, " of input '", slot, "' must belong to an f32 or i16 filter of ",
              shapes[i], ", but is ", found);
      supported_if(list[i].is_constant(), "tensor ", i, " of input '", slot,
                   "' is not a constant, which is not implemented");
    }
  }
  return {{HXR_F32, {x.dims[0], 2048, 1, 1}}};
}

/// Every stride halves the image, rounding up. In a stage's first block, the second filter has one.
sdk::Cost cost_of_resnet50(Node node, sdk::Inputs inputs, const TensorView& /*output*/) {
  const Dims image = inputs[Slots(node).input_places("Input")[0]].shape();
  const std::vector<Shape> filters = filter_shapes(is_variant_d(node));
  auto next = filters.begin();
  sdk::Cost cost;
  const auto count = [&](int64_t convolutions, int halvings) {
    const int64_t pixels = image[0] * base::divide_up(image[2], int64_t{1} << halvings) *
                           base::divide_up(image[3], int64_t{1} << halvings);
    for (; convolutions > 0; --convolutions) {
      cost.macs += static_cast<uint64_t>(pixels) * count_elements(*next++);
    }
  };
  count(is_variant_d(node) ? 3 : 1, 1);
  for (int stage = 0; stage < std::ssize(kBlocksPerStage); ++stage) {
    count(1, std::max(stage + 1, 2));
    count(3 * kBlocksPerStage[stage], stage + 2);
  }
  return cost;
}

class Resnet50 {
 public:
  explicit Resnet50(const LoweringContext& context)
      : context_(context),
        variant_d_(is_variant_d(context.node())),
        filters_(context.list("Filter")),
        biases_(context.list("Bias")),
        maxima_(context.list("MaxFilter")) {}

  Value lower() {
    Value x = relu(next_conv(context_.in("Input"), 2));
    for (int extra = 0; variant_d_ && extra < 2; ++extra) {
      x = relu(next_conv(x, 1));
    }
    x = pool("max_pool", x, 3);
    for (size_t stage = 0; stage < kBlocksPerStage.size(); ++stage) {
      for (int64_t index = 0; index < kBlocksPerStage[stage]; ++index) {
        x = block(x, index == 0, index == 0 && stage > 0 ? 2 : 1);
      }
    }
    return context_.op("reduce_mean", {x}, {{"axes", Shape{2, 3}}, {"keep_dims", true}});
  }

 private:
  Value relu(Value x) const { return context_.op("relu", {x}); }

  Value pool(const char* op, Value x, int64_t size) const {
    return context_.op(op, {x, context_.builder.ints(Shape(4, (size - 1) / 2))},
                       {{"window", Shape{size, size}},
                        {"strides", Shape{2, 2}},
                        {"dilations", Shape{1, 1}},
                        {"ceil_mode", size == 2}});
  }

  /// A filter that is declared fp32 holds its int16 values in the first half of its bytes.
  Value next_conv(Value x, int64_t stride) {
    const sdk::Constant stored = filters_[next_].load();
    const Value whole = context_.builder.constant({HXR_I16, stored.shape(), stored.data});
    const float largest = std::ranges::max(maxima_[next_].load().to_vector<float>());
    const Value filter = context_.scaled(context_.cast(whole, HXR_F32), largest / 32767.0);
    return context_.op(
        "conv", {x, filter, context_.builder.ints(Shape(4, stored.dims[2] / 2)), biases_[next_++]},
        {{"strides", Shape{stride, stride}}, {"dilations", Shape{1, 1}}, {"groups", 1}});
  }

  Value block(Value x, bool projects, int64_t stride) {
    const Value narrow = relu(next_conv(x, 1));
    const Value main = next_conv(relu(next_conv(narrow, stride)), 1);
    if (projects) {
      x = variant_d_ && stride > 1 ? next_conv(pool("average_pool", x, 2), 1)
                                   : next_conv(x, stride);
    }
    return relu(context_.op("add", {main, x}));
  }

  const LoweringContext& context_;
  bool variant_d_;
  Values filters_;
  Values biases_;
  Values maxima_;
  size_t next_ = 0;
};

/// A composite, so that a backend may take it whole.
Op resnet50(const char* name) {
  Op op = lowered(
      name, [](LoweringContext& context) { return Resnet50(context).lower(); }, "Output");
  op.outputs = 1;
  op.flags |= HXR_OP_HAS_MACS;
  op.infer = infer_resnet50;
  op.cost = cost_of_resnet50;
  return op;
}

}  // namespace

Ops xpu_ops() {
  return {lowered("__xpu__conv2d", xpu_conv2d, "Output"), lowered("__xpu__fc", xpu_fc, "Output"),
          resnet50("__xpu__resnet50"), resnet50("__xpu__resnet50_d")};
}

}  // namespace hexrun::paddle
