#include "gpu/runtime/program.hpp"

#include "gpu/ops/operators.hpp"
#include "gpu/runtime/device.hpp"

namespace hexrun::gpu {
namespace {

/// A constant is laid out for the first unit that reads it. The others take it as they find it.
std::vector<Weights::Request> wanted_weights(const std::vector<Unit>& units, bool halves) {
  std::vector<Weights::Request> requests;
  const auto want = [&](Value value, const sdk::Order& order, bool as_halves) {
    if (value.is_constant()) {
      requests.push_back({value, order, storage_of(value.dtype(), as_halves)});
    }
  };
  for (const Unit& unit : units) {
    const Operator* kind = unit.kind;
    if (kind != nullptr && kind->weights_order != nullptr) {
      want(unit.head.input(1), kind->weights_order(unit.head), halves);
    }
    std::vector<Value> read = kind != nullptr ? data_inputs(unit.head) : std::vector{unit.start};
    read.insert(read.end(), unit.chain.operands.begin(), unit.chain.operands.end());
    for (const Value value : read) {
      want(value, sdk::row_major(value.rank()), false);
    }
  }
  return requests;
}

std::vector<std::string_view> kernels_of(const Unit& unit) {
  std::vector<std::string_view> kernels{"map"};
  if (unit.kind != nullptr) {
    std::ranges::copy(unit.kind->kernels, std::back_inserter(kernels));
    if (std::ranges::any_of(data_inputs(unit.head), is_index, &Value::dtype)) {
      kernels.emplace_back("copy_integers");
    }
  }
  return kernels;
}

}  // namespace

Program::Program(const Device& owner, const sdk::Graph& partition)
    : device(owner),
      graph(partition),
      units(fuse(partition, owner.config.fuse)),
      weights(*owner.engine, wanted_weights(units, owner.config.f16)) {
  for (const Unit& unit : units) {
    for (const std::string_view kernel : kernels_of(unit)) {
      pipelines[kernel] = &device.engine->pipeline(text(kernel, device.config.f16 ? "_f16" : ""),
                                                   device.config.cache);
    }
  }
}

}  // namespace hexrun::gpu
