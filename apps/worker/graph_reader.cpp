#include "worker/graph_reader.hpp"

namespace hexrun::isolation {
namespace {

using core::Tensor;

Tensor read_type(Reader& message) {
  const Type type = message.type();
  const TensorView view = type.view();
  return type.dtype != HXR_NO_DTYPE ? Tensor::borrow(&view) : Tensor();
}

std::shared_ptr<const core::Attribute> read_attribute(Reader& message) {
  const std::string name = message.string();
  hxr_attribute plain{sizeof plain, message.get<hxr_attribute_kind>(), name.c_str(),
                      message.count()};
  const auto with = [&](const void* content) {
    plain.data = content;
    return std::make_shared<core::Attribute>(plain, nullptr);
  };
  if (plain.kind == HXR_ATTRIBUTE_INTS) {
    return with(message.list<int64_t>().data());
  }
  if (plain.kind == HXR_ATTRIBUTE_FLOATS) {
    return with(message.list<double>().data());
  }
  if (plain.kind == HXR_ATTRIBUTE_TENSOR) {
    const Tensor tensor = read_tensor(message);
    return with(static_cast<const hxr_tensor*>(&tensor));
  }
  std::deque<std::string> strings;
  std::vector<const char*> pointers(plain.count);
  std::ranges::generate(pointers, [&] { return strings.emplace_back(message.string()).c_str(); });
  std::vector<size_t> lengths(plain.count);
  std::ranges::transform(strings, lengths.begin(), &std::string::size);
  plain.lengths = lengths.data();
  return with(pointers.data());
}

struct Definition {
  std::string name;
  Tensor type;
  std::vector<double> range;
};

std::vector<Definition> read_definitions(Reader& message) {
  std::vector<Definition> definitions(message.count());
  for (Definition& definition : definitions) {
    definition.name = message.string();
    definition.type = read_type(message);
    definition.range = message.list<double>();
  }
  return definitions;
}

void calibrate(core::Value& value, const std::vector<double>& range) {
  value.set_range(range.empty() ? nullptr : range.data());
}

}  // namespace

Tensor read_tensor(Reader& message) {
  const Tensor type = read_type(message);
  const bool has_elements = message.flag();
  const std::string_view elements = message.bytes();
  Tensor tensor = has_elements ? type.allocated() : type;
  elements.copy(static_cast<char*>(tensor.data), elements.size());
  return tensor;
}

ReadGraph::ReadGraph(Reader& message, Id id, const core::Registry& registry, const HostLink& link) {
  for (const Definition& input : read_definitions(message)) {
    calibrate(*add_input(input.name, input.type), input.range);
  }
  for (const Definition& constant : read_definitions(message)) {
    const auto load = [&link, id, number = values().size(), type = constant.type] {
      return link.load_constant(id, number, type);
    };
    const auto elements = std::make_shared<core::Constant>(constant.type, load);
    calibrate(*add_constant(constant.name, elements), constant.range);
  }
  for (size_t left = message.count(); left > 0; --left) {
    read_node(message, registry);
  }
  for (core::Value* output : refer_to(message)) {
    add_output(output->name(), output);
  }
}

core::Values ReadGraph::refer_to(Reader& message) {
  core::Values found(message.count());
  std::ranges::generate(found, [&] {
    const size_t number = message.count();
    return number != kNoValue ? const_cast<core::Value*>(&values().at(number)) : nullptr;
  });
  return found;
}

void ReadGraph::read_node(Reader& message, const core::Registry& registry) {
  core::Operation operation;
  operation.domain = message.string();
  operation.source_op = operation.op = message.string();
  operation.version = message.get<int32_t>();
  operation.name = message.string();
  operation.definition = registry.find_op(operation.domain, operation.op, operation.version);
  supported_if(operation.definition != nullptr, "the worker lacks the operator ", operation.op);
  operation.attributes.resize(message.count());
  std::ranges::generate(operation.attributes, [&] { return read_attribute(message); });

  core::Values inputs = refer_to(message);
  const std::vector<Definition> outputs = read_definitions(message);
  std::vector<std::string> names(outputs.size());
  std::ranges::transform(outputs, names.begin(), &Definition::name);
  const core::Node& node = add_node(std::move(operation), std::move(inputs), names);
  for (size_t i = 0; i < outputs.size(); ++i) {
    node.outputs()[i]->known = outputs[i].type;
    calibrate(*node.outputs()[i], outputs[i].range);
  }
}

}  // namespace hexrun::isolation
