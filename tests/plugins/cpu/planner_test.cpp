// The planner's buffers and copies, and the division of an epilogue.
#include "cpu/plan/planner.hpp"

#include "cpu/gemm/conversion.hpp"
#include "cpu/gemm/epilogue.hpp"
#include "plugins/cpu/fixtures.hpp"
#include "sdk/test_graph.hpp"

namespace hexrun::cpu {
namespace {

class CpuPlanner : public ::testing::Test {
 protected:
  Planner& planner_for(const std::vector<Value>& inputs, const std::vector<Value>& outputs = {}) {
    const hxr_graph empty{};
    sdk::Graph lists(&empty);
    lists.inputs = inputs;
    lists.outputs = outputs;
    lists.num_values = graph_.num_values();
    return planner_.emplace(machine_, lists, graph_.shapes());
  }

  /// Adds an operation that writes `value` in that order, and returns where.
  View write(Value value, const Order& order) {
    View place;
    node_ = value.producer().get();
    const auto operation = [&](Planner& planner) {
      place = planner.produce(value, order);
      planner.add_step("write", {place}, nullptr);
    };
    planner_->add_operation({{node_}, operation, {value}});
    return place;
  }

  static std::string kernels_of(const Plan& plan) {
    std::vector<std::string_view> names;
    for (const Step& step : plan.steps) {
      names.emplace_back(step.kernel);
    }
    return join(names);
  }

  sdk::TestGraph graph_;
  SerialHost host_;
  Machine machine_{plain_kernels(), 512 << 10, true, false, 1};
  std::optional<Planner> planner_;
  const hxr_node* node_ = nullptr;
};

TEST_F(CpuPlanner, ATemporaryTakesTheBytesOfItsType) {
  for (const auto& [dtype, bytes] : {std::pair(HXR_BOOL, 640), {HXR_F16, 1280}, {HXR_I64, 5120}}) {
    Planner& planner = planner_for({});
    const View view = planner.temporary(dtype, Shape{10, 64}, row_major(2));
    planner.add_step("write", {view}, nullptr);
    const Plan plan = planner.finish();
    EXPECT_EQ(plan.buffers[view.buffer].dtype, dtype);
    EXPECT_EQ(plan.arena_bytes, bytes);
  }
}

TEST_F(CpuPlanner, ALayoutIsChangedOnceForAllReaders) {
  const Value x = graph_.input({1, 3, 4, 5}, HXR_U8);
  Planner& planner = planner_for({x});
  EXPECT_EQ(planner.contiguous(x, row_major(4)), planner.view(x));
  const View first = planner.contiguous(x, channels_last(4));
  EXPECT_EQ(first.strides, (Axes{60, 1, 15, 3}));
  EXPECT_EQ(planner.dtype(first), HXR_U8);
  EXPECT_EQ(planner.contiguous(x, channels_last(4)), first);
  EXPECT_EQ(kernels_of(planner.finish()), "copy");
}

TEST_F(CpuPlanner, AnOutputIsWrittenInPlaceOnlyInTheCallersLayout) {
  const Value x = graph_.input({1, 3, 4, 5});
  const Value y = graph_.map("neg", {x});
  graph_.mark_output(y);

  planner_for({x}, {y});
  const View place = write(y, row_major(4));
  const Plan in_place = planner_->finish();
  EXPECT_EQ(in_place.buffers[place.buffer].kind, Buffer::kOutput);
  EXPECT_EQ(kernels_of(in_place), "write");

  planner_for({x}, {y});
  write(y, channels_last(4));
  EXPECT_EQ(kernels_of(planner_->finish()), "write, copy");
}

TEST_F(CpuPlanner, AnEmptyOutputHasNoStep) {
  const Value x = graph_.input({0, 3});
  const Value y = graph_.map("neg", {x});
  planner_for({x});
  write(y, row_major(2));
  EXPECT_EQ(kernels_of(planner_->finish()), "");
}

TEST_F(CpuPlanner, AnIntegerGemmsInputHasItsTypeAndIsPaddedToKr) {
  const Value x = graph_.input({5, 7}, HXR_I8);
  const Value scale = graph_.constant<float>({}, {1});
  const Value zero = graph_.constant<int8_t>({}, {0});
  Planner& planner = planner_for({x});
  const QuantizationParameters quantization(planner, scale, zero);
  const GemmTable& table = *plain_kernels().gemm;

  const View source = planner.view(x);
  const View wide = converted_input(planner, table.int16(), source, row_major(2), quantization);
  EXPECT_EQ(planner.dtype(wide), HXR_I16);
  EXPECT_EQ(wide.shape, (Axes{5, 8}));
  const View bytes =
      converted_input(planner, *table.find(HXR_I8), source, row_major(2), quantization);
  EXPECT_EQ(planner.dtype(bytes), HXR_U8);
  EXPECT_EQ(kernels_of(planner.finish()), "to int16, to int8");
}

TEST(TileEpilogue, AKernelDoesOnlyTheStartOfTheEpilogue) {
  const ElementwiseKernels& table = *plain_kernels().elementwise;
  const UnaryFunction relu{table.activation(base::ActivationKind::kRelu), {}, Clamp{0, kInfinity}};
  const auto rest_of = [](const TileEpilogue& epilogue) {
    float value = -1;
    float residual = -2;
    epilogue.finish({1, 1}, {&value}, {&residual}, {&value});
    return value;
  };

  const Epilogue add_then_relu{.has_residual = true, .activation = relu};
  const TileEpilogue all_in_registers(plain_kernels(), add_then_relu, {.adds = true});
  EXPECT_TRUE(all_in_registers.kernel_adds_residual());
  EXPECT_EQ(all_in_registers.kernel_clamp().min, 0);
  EXPECT_EQ(rest_of(all_in_registers), -1);

  const TileEpilogue all_after(plain_kernels(), add_then_relu, {.adds = false});
  EXPECT_EQ(all_after.kernel_clamp().min, -kInfinity);
  EXPECT_EQ(rest_of(all_after), 0);

  const Epilogue relu_then_add{.has_residual = true, .inner_activation = relu};
  const TileEpilogue clamp_first(plain_kernels(), relu_then_add, {.adds = true});
  EXPECT_FALSE(clamp_first.kernel_adds_residual());
  EXPECT_EQ(clamp_first.kernel_clamp().min, 0);
  EXPECT_EQ(rest_of(clamp_first), -3);
}

}  // namespace
}  // namespace hexrun::cpu
