#include "xpu/card/self_test.hpp"

#include <cmath>
#include <functional>

#include "xpu/contract.hpp"
#include "xpu/emulator/emulator.hpp"

namespace hexrun::xpu {
namespace {

/// More than any case has in one tensor.
constexpr int64_t kElements = 4096;

/// Of the largest result. A card's rounding and its tables of functions may differ a little.
constexpr float kTolerance = 2e-3F;

/// Mostly negative, so that padding which is taken for 0 shows in a maximum.
std::vector<float> samples(int64_t step) {
  std::vector<float> values(kElements);
  for (int64_t i = 0; i < kElements; ++i) {
    values[i] = static_cast<float>(i * step % 101 - 65) / 32;
  }
  return values;
}

/// One engine's copies of the operands.
class Bench {
 public:
  explicit Bench(Engine& given) : engine(given) {
    const std::vector<float> real = samples(59);
    const float largest = largest_magnitude(real);
    std::vector<int16_t> weights(kElements);
    quantize(real, largest, weights.data());
    product = {.x = place(samples(37)),
               .x_max = place(std::vector<float>(kMaxSlots, 3)),
               .weights = place(weights),
               .weights_max = place(std::vector<float>(kMaxSlots, largest)),
               .bias = place(samples(11)),
               .y = place(std::vector<float>(kElements)),
               .y_max = place(std::vector<float>(kMaxSlots))};
    other = place(samples(23));
  }

  /// All of y, so that a write beyond its end shows too, and then its maximum.
  std::vector<float> results() const {
    std::vector<float> values(kElements + kMaxSlots);
    engine.download(values.data(), product.y, kElements * sizeof(float));
    engine.download(&values[kElements], product.y_max, kMaxSlots * sizeof(float));
    values[kElements] = largest_magnitude(std::span(values).subspan(kElements));
    values.resize(kElements + 1);
    return values;
  }

  Engine& engine;
  Product product{};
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
  std::function<void(Bench&)> run;
  std::string_view needs;
};

constexpr Sliding kImages{2, 6, 7, 9, {3, 2, 1, 1, 0}, {2, 1, 1, 0, 1}};
constexpr Dense kMatrices{3, 5, 11};

std::vector<Case> operator_cases() {
  using namespace feature;
  const auto one = [](std::string_view name, void (*run)(Bench&)) {
    return Case{std::string(name), run};
  };
  return {
      one(kConvolution,
          [](Bench& on) {
            on.engine.convolve({kImages, 5, 1}, on.product);
          }),
      one(kConvolution,
          [](Bench& on) {
            on.product.x_max = nullptr;
            on.product.branch = on.other;
            on.engine.convolve({{1, 6, 9, 8, {2, 1, 2, 2, 1}, {3, 2, 1, 0, 2}}, 4, 2}, on.product);
          }),
      one(kConvolution,
          [](Bench& on) {
            on.product.bias = nullptr;
            on.engine.convolve({kImages, 6, 6}, on.product);
          }),
      one(kDense, [](Bench& on) { on.engine.multiply(kMatrices, on.product); }),
      one(kMaxPool, [](Bench& on) { on.engine.max_pool(kImages, on.product.x, on.product.y); }),
      one(kAveragePool,
          [](Bench& on) { on.engine.average_pool(kImages, false, on.product.x, on.product.y); }),
      one(kAveragePool,
          [](Bench& on) { on.engine.average_pool(kImages, true, on.product.x, on.product.y); }),
      one(kSoftmax,
          [](Bench& on) {
            on.engine.softmax({on.product.x, {2, 5, 3}}, 1, on.product.y);
          }),
      one(kAdd,
          [](Bench& on) {
            on.engine.add({on.product.x, {2, 1, 5}}, {on.other, {1, 3, 5}}, on.product.y);
          }),
  };
}

std::vector<Case> all_cases() {
  using enum Activation::Kind;
  std::vector<Case> cases = operator_cases();
  for (const Activation::Kind kind :
       {kRelu, kSigmoid, kTanh, kGelu, kLeakyRelu, kHardSwish, kHardSigmoid, kSwish, kRelu6}) {
    const Activation activation{kind, kind == kLeakyRelu || kind == kHardSigmoid ? 0.3F : 0};
    const auto convolve = [=](Bench& on) {
      on.product.activation = activation;
      on.product.branch = on.other;
      on.engine.convolve({kImages, 5, 1}, on.product);
    };
    const auto multiply = [=](Bench& on) {
      on.product.activation = activation;
      on.engine.multiply(kMatrices, on.product);
    };
    cases.push_back({feature::name_of(kind), convolve, feature::kConvolution});
    cases.push_back({feature::name_of(kind), multiply, feature::kDense});
  }
  return cases;
}

std::vector<float> results_of(const Case& one, Engine& engine) {
  Bench bench(engine);
  one.run(bench);
  return bench.results();
}

void try_case(const Case& one, Engine& card, Engine& emulator) {
  const std::vector<float> wanted = results_of(one, emulator);
  const float allowed = kTolerance * largest_magnitude(wanted);
  const auto is_near = [&](float a, float b) { return std::abs(a - b) <= allowed; };
  if (!std::ranges::equal(results_of(one, card), wanted, is_near)) {
    fail(HXR_ERROR_DEVICE, "its results differ from the emulator's");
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
    fail(HXR_ERROR_DEVICE, "what was copied to its memory came back changed");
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
      card.withheld[one.feature] = text("it failed the self-test: ", error.what());
    }
  }
}

}  // namespace hexrun::xpu
