#include "xpu/card/self_test.hpp"

#include <cmath>
#include <functional>

#include "xpu/emulator/emulator.hpp"
#include "xpu/int16_arithmetic.hpp"

namespace hexrun::xpu {
namespace {

/// No case has more elements than this in one tensor.
constexpr int64_t kElements = 4096;

/// The tolerance is relative to the largest result. A card's rounding and its lookup tables may
/// differ a little from the emulator's.
constexpr float kTolerance = 2e-3F;

/// The values are mostly negative, so that padding which is taken for 0 shows in a maximum.
std::vector<float> samples(int64_t step) {
  std::vector<float> values(kElements);
  for (int64_t i = 0; i < kElements; ++i) {
    values[i] = static_cast<float>(i * step % 101 - 65) / 32;
  }
  return values;
}

/// One engine's copies of the operands.
class TestOperands {
 public:
  explicit TestOperands(Engine& given) : engine(given) {
    const std::vector<float> real = samples(59);
    const float largest = largest_magnitude(real);
    std::vector<int16_t> weights(kElements);
    quantize(real, largest, weights.data());
    gemm = {.x = place(samples(37)),
            .x_max = place(std::vector<float>(kMaxSlots, 3)),
            .weights = place(weights),
            .weights_max = place(std::vector<float>(kMaxSlots, largest)),
            .bias = place(samples(11)),
            .y = place(std::vector<float>(kElements)),
            .y_max = place(std::vector<float>(kMaxSlots))};
    other = place(samples(23));
  }

  /// Returns all of y's buffer, so that a write beyond y's end shows too, and then y's maximum.
  std::vector<float> results() const {
    std::vector<float> values(kElements + kMaxSlots);
    engine.download(values.data(), gemm.y, kElements * sizeof(float));
    engine.download(&values[kElements], gemm.y_max, kMaxSlots * sizeof(float));
    values[kElements] = largest_magnitude(std::span(values).subspan(kElements));
    values.resize(kElements + 1);
    return values;
  }

  Engine& engine;
  GemmOperands gemm{};
  const float* other = nullptr;

 private:
  template <class T>
  T* place(const std::vector<T>& values) {
    void* memory = held_.emplace_back(engine.allocate(values.size() * sizeof(T))).get();
    engine.upload(memory, values.data(), values.size() * sizeof(T));
    return static_cast<T*>(memory);
  }

  std::vector<std::shared_ptr<std::byte>> held_;
};

struct Case {
  std::string feature;
  std::function<void(TestOperands&)> run;
  std::string_view needs;
};

constexpr ImageWindow kImages{2, 6, 7, 9, {3, 2, 1, 1, 0}, {2, 1, 1, 0, 1}};
constexpr GemmShape kMatrices{3, 5, 11};

std::vector<Case> operator_cases() {
  using namespace feature;
  const auto one = [](std::string_view name, void (*run)(TestOperands&)) {
    return Case{std::string(name), run};
  };
  return {
      one(kConv,
          [](TestOperands& on) {
            on.engine.convolve({kImages, 5, 1}, on.gemm);
          }),
      one(kConv,
          [](TestOperands& on) {
            on.gemm.x_max = nullptr;
            on.gemm.residual = on.other;
            on.engine.convolve({{1, 6, 9, 8, {2, 1, 2, 2, 1}, {3, 2, 1, 0, 2}}, 4, 2}, on.gemm);
          }),
      one(kConv,
          [](TestOperands& on) {
            on.gemm.bias = nullptr;
            on.engine.convolve({kImages, 6, 6}, on.gemm);
          }),
      one(kMatMul, [](TestOperands& on) { on.engine.matmul(kMatrices, on.gemm); }),
      one(kMaxPool, [](TestOperands& on) { on.engine.max_pool(kImages, on.gemm.x, on.gemm.y); }),
      one(kAveragePool,
          [](TestOperands& on) { on.engine.average_pool(kImages, false, on.gemm.x, on.gemm.y); }),
      one(kAveragePool,
          [](TestOperands& on) { on.engine.average_pool(kImages, true, on.gemm.x, on.gemm.y); }),
      one(kSoftmax,
          [](TestOperands& on) {
            on.engine.softmax({on.gemm.x, {2, 5, 3}}, 1, on.gemm.y);
          }),
      one(kAdd,
          [](TestOperands& on) {
            on.engine.add({on.gemm.x, {2, 1, 5}}, {on.other, {1, 3, 5}}, on.gemm.y);
          }),
  };
}

std::vector<Case> all_cases() {
  std::vector<Case> cases = operator_cases();
  for (const base::ActivationInfo& row : base::kActivations) {
    const std::optional<XdnnActivation> known = to_xdnn(row.kind);
    if (!known) {
      continue;
    }
    // The slope is no default, so that a card which ignores it fails.
    const XdnnActivation::Kind kind = known->kind;
    const XdnnActivation activation{kind, known->has_slope() ? 0.3F : 0};
    const auto convolve = [=](TestOperands& on) {
      on.gemm.activation = activation;
      on.gemm.residual = on.other;
      on.engine.convolve({kImages, 5, 1}, on.gemm);
    };
    const auto matmul = [=](TestOperands& on) {
      on.gemm.activation = activation;
      on.engine.matmul(kMatrices, on.gemm);
    };
    cases.push_back({feature::name_of(kind), convolve, feature::kConv});
    cases.push_back({feature::name_of(kind), matmul, feature::kMatMul});
  }
  return cases;
}

std::vector<float> results_of(const Case& one, Engine& engine) {
  TestOperands operands(engine);
  one.run(operands);
  return operands.results();
}

void try_case(const Case& one, Engine& card, Engine& emulator) {
  const std::vector<float> wanted = results_of(one, emulator);
  const float allowed = kTolerance * largest_magnitude(wanted);
  const auto is_near = [&](float a, float b) { return std::abs(a - b) <= allowed; };
  if (!std::ranges::equal(results_of(one, card), wanted, is_near)) {
    fail(HXR_ERROR_DEVICE, "the card's results differ from the emulator's");
  }
}

}  // namespace

void self_test(Engine& card) {
  const auto reserved = card.reserve();
  const std::vector<float> sent = samples(7);
  std::vector<float> back(sent.size());
  const auto memory = card.allocate(sent.size() * sizeof(float));
  card.upload(memory.get(), sent.data(), sent.size() * sizeof(float));
  card.download(back.data(), memory.get(), back.size() * sizeof(float));
  if (back != sent) {
    fail(HXR_ERROR_DEVICE, "what was copied to the card's memory came back changed");
  }
  const std::unique_ptr<Engine> emulator = open_emulator();
  for (const Case& one : all_cases()) {
    try {
      if (!card.withheld.contains(one.feature) && !card.withheld.contains(one.needs)) {
        try_case(one, card, *emulator);
      }
    } catch (const Error& error) {
      if (error.status() != HXR_ERROR_DEVICE) {
        throw;
      }
      card.withheld[one.feature] = text("the self-test failed: ", error.what());
    }
  }
}

}  // namespace hexrun::xpu
