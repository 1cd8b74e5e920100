#include "session/bound_outputs.hpp"

#include "base/boundary.hpp"
#include "internal/suggestion.hpp"

namespace hexrun::core {
namespace {

bool overlap(const Tensor& a, const Tensor& b) {
  const auto start = [](const Tensor& tensor) { return reinterpret_cast<uintptr_t>(tensor.data); };
  return a.data != nullptr && b.data != nullptr &&
         std::max(start(a), start(b)) < std::min(start(a) + a.bytes(), start(b) + b.bytes());
}

size_t find_output(const Ports& ports, std::string_view name) {
  std::vector<std::string> names;
  for (const Ports::Port& port : ports.outputs()) {
    names.push_back(port.name);
  }
  const size_t index = std::ranges::find(names, name) - names.begin();
  if (index == names.size()) {
    fail(HXR_ERROR_USAGE, "the model has no output '", name, "' to bind", suggestion(name, names));
  }
  return index;
}

}  // namespace

BoundOutputs::BoundOutputs(const Ports& ports, std::span<const hxr_port> given, const Feed& feed)
    : ports_(ports) {
  for (const hxr_port& port : given) {
    const size_t index = find_output(ports, or_empty(port.name));
    const auto check = [&] {
      require(port.tensor != nullptr, "the tensor is missing");
      const Tensor tensor = Tensor::borrow(port.tensor);
      require(tensor.has_shape() && tensor.has_elements(),
              "the tensor has no memory of the host's");
      check_alignment(tensor);
      const auto overlaps = [&](const Tensor& other) { return overlap(tensor, other); };
      require(std::ranges::none_of(feed.inputs, overlaps), "the memory overlaps an input");
      require(std::ranges::none_of(tensors_, overlaps, &decltype(tensors_)::value_type::second),
              "the memory overlaps another output");
      require(tensors_.emplace(index, tensor).second, "it is bound twice");
    };
    in_context(check, "output '", port.name, "'");
  }
}

const Tensor* BoundOutputs::find(size_t output) const {
  const auto found = tensors_.find(output);
  return found != tensors_.end() ? &found->second : nullptr;
}

void BoundOutputs::fill(Tensors& results) const {
  for (const auto& [index, bound] : tensors_) {
    Tensor& result = results[index];
    require(fits(result, bound), "the output '", ports_.outputs()[index].name, "' is ", result,
            ", but the memory that is bound to it is ", bound);
    if (result.data != bound.data) {
      result.copy_to(bound.data);
    }
    result = result.with({std::shared_ptr<void>(), bound.data});
  }
}

}  // namespace hexrun::core
