// The typed views against the real `base` op set, so that the two cannot drift apart.
#include "hexrun/base/operators.hpp"

#include <dlfcn.h>
#include <gmock/gmock.h>

#include <set>
#include <sstream>

#include "sdk/test_graph.hpp"

namespace hexrun::base {
namespace {

using sdk::Node;
using sdk::TestGraph;
using sdk::Value;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;
using Names = std::set<std::string>;

/// Returns the definitions that a backend may be offered. Those with no inference are helpers of
/// the frontends, which are always lowered first. `block_quantize` is always folded.
std::vector<const hxr_op*> offered_operators() {
  static const hxr_host host{.struct_size = sizeof(hxr_host)};
  void* library = dlopen(BASE_OP_SET, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw std::runtime_error(dlerror());
  }
  const auto entry = reinterpret_cast<decltype(&hexrun_plugin)>(dlsym(library, "hexrun_plugin"));
  const hxr_op_set& op_set = *entry(&host)->op_sets[0];
  std::vector<const hxr_op*> offered;
  std::copy_if(op_set.ops, op_set.ops + op_set.num_ops, std::back_inserter(offered),
               [](const hxr_op* op) {
                 return op->infer != nullptr && std::string_view(op->name) != "block_quantize";
               });
  return offered;
}

Names attributes_of(const hxr_op& op) {
  std::istringstream words(op.attributes);
  return {std::istream_iterator<std::string>(words), {}};
}

/// Returns a node that has every operand that the operator can have, or three if there is no limit.
Node full_node(TestGraph& graph, const hxr_op& op, sdk::Attributes attributes = {}) {
  std::vector<Value> inputs(op.max_inputs == HXR_UNLIMITED ? 3 : op.max_inputs);
  std::ranges::generate(inputs, [&] { return graph.input({1}); });
  return graph.op(op.name, inputs, {1}, std::move(attributes)).producer();
}

TEST(OpKind, NamesExactlyTheOperatorsOfTheOpSet) {
  Names defined;
  for (const hxr_op* op : offered_operators()) {
    defined.insert(op->name);
  }
  Names listed;
  for (const OpName& row : kOpNames) {
    listed.emplace(row.name);
    EXPECT_EQ(op_kind("base", row.name), row.kind);
  }
  for (const ActivationInfo& row : kActivations) {
    listed.emplace(row.name);
    EXPECT_EQ(op_kind("base", row.name), OpKind::kActivation);
  }
  EXPECT_THAT(listed, testing::ContainerEq(defined));
}

TEST(OpKind, IgnoresNullNodesAndOtherOpSets) {
  TestGraph graph;
  const Node foreign = graph.op("relu", {graph.input({1})}, {1}, {}, HXR_F32, "paddle").producer();
  for (const Node node : {Node(), foreign}) {
    EXPECT_EQ(op_kind(node), OpKind::kOther);
    EXPECT_FALSE(is(node, OpKind::kActivation, ActivationKind::kRelu));
    EXPECT_FALSE(as<Activation>(node));
    EXPECT_FALSE(as<Unary>(node));
  }
  const Node relu = graph.map("relu", {graph.input({1})}).producer();
  EXPECT_TRUE(is(relu, OpKind::kAdd, OpKind::kMul, ActivationKind::kRelu));
  EXPECT_FALSE(is(relu, OpKind::kAdd, ActivationKind::kClamp));
}

TEST(Activations, HaveTheParametersOfTheirDefinitions) {
  for (const hxr_op* op : offered_operators()) {
    if (const auto kind = activation_kind(op->name)) {
      Names listed;
      for (const ActivationParameter& parameter : activation_info(*kind).parameters()) {
        listed.insert(parameter.name);
      }
      EXPECT_EQ(listed, attributes_of(*op)) << op->name;
    }
  }
}

TEST(Activations, GiveTheirParametersAndTheirClamps) {
  TestGraph graph;
  const Value x = graph.input({1});
  const Activation swish(graph.map("hard_swish", {x}, {{"beta", 0.5}, {"alpha", 0.25}}).producer());
  EXPECT_EQ(swish.kind(), ActivationKind::kHardSwish);
  EXPECT_EQ(swish.alpha(), 0.25);
  EXPECT_EQ(swish.beta(), 0.5);
  EXPECT_FALSE(swish.clamp_bounds());
  const Activation clamp(graph.map("clamp", {x}, {{"min", -1.0}, {"max", 6.0}}).producer());
  EXPECT_EQ(clamp.clamp_bounds(), (ClampBounds{-1, 6}));
  const Activation relu(graph.map("relu", {x}).producer());
  EXPECT_EQ(relu.clamp_bounds(), (ClampBounds{0, INFINITY}));
  EXPECT_EQ(relu.alpha(), 0);
}

/// Records which operators and attributes the views have been seen to cover.
class ViewCoverage : public testing::Test {
 protected:
  /// Checks that the accessors, less those that give null, are the operator's operands in order.
  template <class View, class... Accessors>
  void operands(Accessors... accessors) {
    for (const hxr_op* op : operators) {
      const Node node = full_node(graph, *op);
      if (!View::matches(node)) {
        continue;
      }
      size_t next = 0;
      for (const sdk::Operand& operand : {std::invoke(accessors, View(node))...}) {
        if (operand) {
          EXPECT_EQ(operand.index(), next) << op->name;
          EXPECT_EQ(operand, node.input(next++)) << op->name;
        }
      }
      EXPECT_EQ(next, node.num_inputs()) << op->name;
      covered.insert(op->name);
    }
  }

  /// Checks that the accessor reads that attribute, of each of the view's operators that has it.
  template <class View, class Result>
  void reads(const char* name, Result (View::*accessor)() const) {
    const sdk::Attribute attribute =
        std::is_same_v<Result, double> ? sdk::Attribute(name, 1.0) : sdk::Attribute(name, 1);
    const size_t before = covered.size();
    for (const hxr_op* op : operators) {
      const Node node = full_node(graph, *op, {attribute});
      if (View::matches(node) && attributes_of(*op).contains(name)) {
        if constexpr (std::is_same_v<Result, Dims>) {
          EXPECT_THAT((View(node).*accessor)(), ElementsAre(1)) << op->name << " " << name;
        } else {
          EXPECT_EQ((View(node).*accessor)(), Result(1)) << op->name << " " << name;
        }
        covered.insert(text(op->name, ".", name));
      }
    }
    EXPECT_GT(covered.size(), before) << "no operator of the view has the attribute " << name;
  }

  TestGraph graph;
  std::vector<const hxr_op*> operators = offered_operators();
  Names covered;
};

// The orders are those of docs/reference/operators.md.
TEST_F(ViewCoverage, EveryOperandOfEveryOperatorHasAName) {
  const auto part = [](size_t index) { return [=](const Concat& it) { return it.part(index); }; };
  operands<Unary>(&Unary::x);
  operands<Activation>(&Activation::x);
  operands<Binary>(&Binary::a, &Binary::b);
  operands<Where>(&Where::condition, &Where::if_true, &Where::if_false);
  operands<Cast>(&Cast::x);
  operands<Quantize>(&Quantize::x, &Quantize::scale, &Quantize::zero);
  operands<ShapeOf>(&ShapeOf::x);
  operands<Reshape>(&Reshape::x, &Reshape::target);
  operands<Transpose>(&Transpose::x);
  operands<Expand>(&Expand::x, &Expand::target);
  operands<Concat>(part(0), part(1), part(2));
  operands<Split>(&Split::x, &Split::sizes);
  operands<Slice>(&Slice::x, &Slice::starts, &Slice::ends, &Slice::steps, &Slice::update);
  operands<Pad>(&Pad::x, &Pad::pads, &Pad::fill);
  operands<Gather>(&Gather::x, &Gather::indices);
  operands<GatherNd>(&GatherNd::x, &GatherNd::indices);
  operands<Scatter>(&Scatter::x, &Scatter::indices, &Scatter::updates);
  operands<Iota>(&Iota::count);
  operands<Random>(&Random::shape);
  operands<Reduce>(&Reduce::x);
  operands<Cumulative>(&Cumulative::x);
  operands<ArgMax>(&ArgMax::x);
  operands<TopK>(&TopK::x, &TopK::count);
  operands<NonZero>(&NonZero::x);
  operands<Unique>(&Unique::x);
  operands<Softmax>(&Softmax::x);
  operands<LogSoftmax>(&LogSoftmax::x);
  operands<Fourier>(&Fourier::x, &Fourier::bins);
  const auto places = [](size_t axis) { return [=](const Sample& it) { return it.places(axis); }; };
  operands<Sample>(&Sample::x, places(0), places(1));
  operands<LayerNorm>(&LayerNorm::x);
  operands<MatMul>(&MatMul::a, &MatMul::x_scale, &MatMul::x_zero, &MatMul::b, &MatMul::weight_scale,
                   &MatMul::weight_zero, &MatMul::bias);
  operands<Conv>(&Conv::x, &Conv::x_scale, &Conv::x_zero, &Conv::weights, &Conv::weight_scale,
                 &Conv::weight_zero, &Conv::pads, &Conv::bias);
  operands<Pool>(&Pool::x, &Pool::pads);
  operands<SamePads>(&SamePads::x);
  operands<Attention>(&Attention::queries, &Attention::keys, &Attention::values, &Attention::mask);
  operands<Recurrent>(&Recurrent::terms, &Recurrent::weights, &Recurrent::bias, &Recurrent::spans,
                      &Recurrent::first_state, &Recurrent::first_cell_state, &Recurrent::peepholes);
  operands<Rotary>(&Rotary::x, &Rotary::cosines, &Rotary::sines);
  using Cached = CachedAttention;
  operands<Cached>(&Cached::queries, &Cached::keys, &Cached::values, &Cached::mask,
                   &Cached::past_keys, &Cached::past_values, &Cached::starts, &Cached::length,
                   &Cached::cosines, &Cached::sines);
  operands<BlockQuantized>(&BlockQuantized::x, &BlockQuantized::codes, &BlockQuantized::scales,
                           &BlockQuantized::zeros);
  operands<Resize>(&Resize::x, &Resize::target, &Resize::region);
  operands<RoiAlign>(&RoiAlign::x, &RoiAlign::boxes, &RoiAlign::images);
  for (const hxr_op* op : operators) {
    EXPECT_TRUE(covered.contains(op->name)) << op->name << " has no view";
  }
}

TEST_F(ViewCoverage, EveryAttributeOfEveryOperatorHasAName) {
  reads("to", &Cast::to);
  reads("allow_zero", &Reshape::allow_zero);
  reads("zero_if_empty", &Reshape::zero_if_empty);
  reads("axis", &Reshape::axis);
  reads("axes", &Reshape::axes);
  reads("only_ones", &Reshape::only_ones);
  reads("axes", &Transpose::axes);
  reads("axis", &Concat::axis);
  reads("axis", &Split::axis);
  reads("axes", &Slice::axes);
  reads("axis", &Gather::axis);
  reads("from_start_only", &Gather::from_start_only);
  reads("batch_axes", &GatherNd::batch_axes);
  reads("axis", &Scatter::axis);
  reads("seed", &Random::seed);
  reads("repeats", &Random::repeats);
  reads("axes", &Reduce::axes);
  reads("keep_dims", &Reduce::keep_dims);
  reads("axis", &Cumulative::axis);
  reads("exclusive", &Cumulative::exclusive);
  reads("reverse", &Cumulative::reverse);
  reads("axis", &ArgMax::axis);
  reads("smallest", &ArgMax::smallest);
  reads("last", &ArgMax::last);
  reads("axis", &TopK::axis);
  reads("smallest", &TopK::smallest);
  reads("sorted", &Unique::sorted);
  reads("axis", &Softmax::axis);
  reads("axis", &LogSoftmax::axis);
  reads("inverse", &Fourier::inverse);
  reads("align_corners", &Sample::align_corners);
  reads("axes", &LayerNorm::axes);
  reads("epsilon", &LayerNorm::epsilon);
  reads("keep_mean", &LayerNorm::keep_mean);
  reads("strides", &Conv::strides);
  reads("dilations", &Conv::dilations);
  reads("groups", &Conv::groups);
  reads("window", &Pool::kernel_shape);
  reads("strides", &Pool::strides);
  reads("dilations", &Pool::dilations);
  reads("ceil_mode", &Pool::ceil_mode);
  reads("keep_partial", &Pool::keep_partial);
  reads("count_pads", &Pool::count_pads);
  reads("window", &SamePads::kernel_shape);
  reads("strides", &SamePads::strides);
  reads("dilations", &SamePads::dilations);
  reads("odd_first", &SamePads::odd_first);
  reads("scale", &Attention::scale);
  reads("interleaved", &Rotary::interleaved);
  reads("broadcasts", &Rotary::broadcasts);
  reads("interleaved", &CachedAttention::interleaved);
  reads("scale", &CachedAttention::scale);
  reads("softcap", &CachedAttention::softcap);
  reads("causal", &CachedAttention::causal);
  reads("window", &CachedAttention::window);
  reads("short_mask", &CachedAttention::short_mask);
  reads("exact_mask", &CachedAttention::exact_mask);
  reads("repeats", &CachedAttention::repeats);
  reads("bits", &BlockQuantized::bits);
  reads("block", &BlockQuantized::block);
  reads("k", &BlockQuantized::k);
  reads("int8", &BlockQuantized::allows_int8);
  reads("axes", &Resize::axes);
  reads("fill", &Resize::fill);
  reads("sizes", &RoiAlign::sizes);
  reads("scale", &RoiAlign::scale);
  reads("sampling_ratio", &RoiAlign::sampling_ratio);
  reads("aligned", &RoiAlign::aligned);
  reads("largest", &RoiAlign::largest);

  // The next test has the attributes that are text.
  covered.insert({"pad.mode", "scatter_elements.reduction", "scatter_nd.reduction",
                  "cached_attention.guard", "sample.mode", "sample.padding"});
  Names unread;
  for (const hxr_op* op : operators) {
    // `kActivations`, `Recurrence` and `Resampling` read the attributes of these.
    const Node node = full_node(graph, *op);
    if (Activation::matches(node) || Recurrent::matches(node) || Resize::matches(node)) {
      continue;
    }
    for (const std::string& name : attributes_of(*op)) {
      if (const std::string whole = text(op->name, ".", name); !covered.contains(whole)) {
        unread.insert(whole);
      }
    }
  }
  EXPECT_THAT(unread, IsEmpty());
}

TEST(Views, ReadAttributesThatAreText) {
  TestGraph graph;
  const Value x = graph.input({1});
  EXPECT_EQ(Pad(graph.map("pad", {x}, {{"mode", "reflect"}}).producer()).mode(), PadMode::kReflect);
  EXPECT_EQ(Scatter(graph.map("scatter_nd", {x}, {{"reduction", "mul"}}).producer()).reduction(),
            "mul");
  EXPECT_EQ(
      CachedAttention(graph.map("cached_attention", {x}, {{"guard", "nan"}}).producer()).guard(),
      SoftmaxGuard::kNan);
}

TEST(Views, RefuseAnotherOperator) {
  TestGraph graph;
  const Node sum = graph.map("add", {graph.input({1}), graph.input({1})}).producer();
  EXPECT_THAT([&] { return Conv(sum); },
              ThrowsMessage<Error>("the view Conv does not describe the operator 'add'"));
  EXPECT_THAT([&] { return Pool(Node()); }, ThrowsMessage<Error>(HasSubstr("a null node")));
}

TEST(Views, GiveTheWindowOfAConvolutionAndOfAPooling) {
  TestGraph graph;
  const Value x = graph.input({1, 4, 9, 9});
  const Value pads = graph.input({4}, HXR_I64);
  sdk::Attributes attributes{{"strides", Shape{2, 1}}, {"dilations", Shape{1, 4}}};
  const Value conv = graph.map("conv", {x, graph.zeros({8, 4, 3, 5}), pads}, attributes);
  attributes.emplace_back("window", Shape{3, 5});
  const Value pool = graph.map("max_pool", {x, pads}, attributes);
  for (const Value output : {conv, pool}) {
    const SlidingWindow node(output.producer());
    EXPECT_EQ(node.pads(), pads);
    const auto is_axis = [](auto... fields) { return testing::FieldsAre(fields...); };
    EXPECT_THAT(node.window(Shape{0, 1, 2, 3}),
                ElementsAre(is_axis(3, 2, 1, 0, 2), is_axis(5, 1, 4, 1, 3)));
  }
}

TEST(Views, NameTheTensorsOfARunAndTheShapesOfAnInstance) {
  TestGraph graph;
  const Value x = graph.input({1, 2, 3});
  const Conv conv(
      graph.map("conv", {x, graph.zeros({4, 2, 1}), graph.input({2}, HXR_I64)}).producer());
  EXPECT_THAT(graph.shapes()[conv.weights()].shape(), ElementsAre(4, 2, 1));

  const Shape pad_widths{7, 8};
  const Shape pads_shape{2};
  const TensorView image = x.type();
  const TensorView weights = conv.weights().type();
  const TensorView pads(HXR_I64, pads_shape, pad_widths.data());
  const std::array<const hxr_tensor*, 3> tensors{&image, &weights, &pads};
  const hxr_call plain{.struct_size = sizeof plain, .num_inputs = 3, .inputs = tensors.data()};
  const sdk::Call call(&plain);
  EXPECT_EQ(call.input(conv.weights()).data, weights.data);
  EXPECT_EQ(call.inputs().extents(conv.pads()), pad_widths);
  EXPECT_TRUE(call.inputs().has(conv.x()));
  EXPECT_FALSE(call.inputs().has(conv.bias()));
  EXPECT_FALSE(call.inputs().has(conv.x_scale()));
}

TEST(Quantization, RoundsTiesToEvenAndSaturates) {
  const sdk::Quantization quantization{.scale = 0.5F, .zero = 3};
  EXPECT_EQ(quantization.quantize<int8_t>(0.25F), 3);
  EXPECT_EQ(quantization.quantize<int8_t>(0.75F), 5);
  EXPECT_EQ(quantization.quantize<int8_t>(61.5F), 126);
  EXPECT_EQ(quantization.quantize<int8_t>(62), 127);
  EXPECT_EQ(quantization.quantize<int8_t>(62.5F), 127);
  EXPECT_EQ(quantization.quantize<int8_t>(-INFINITY), -128);
  EXPECT_EQ(quantization.quantize<uint8_t>(INFINITY), 255);
  EXPECT_EQ(quantization.quantize<uint8_t>(NAN), 0);
  EXPECT_EQ(quantization.dequantize(-1), -2);
}

}  // namespace
}  // namespace hexrun::base
