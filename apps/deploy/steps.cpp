#include "deploy/steps.hpp"

namespace hexrun::deploy {
namespace {

RuntimeOptions with_vision(RuntimeOptions options) {
  options.extras.emplace_back("opset-vision");
  return options;
}

/// The core puts the device and the node before a kernel's words, and the inputs after them.
template <class Action>
auto plainly(const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    std::string_view message = error.what();
    if (const size_t end = message.find(": ", message.find("node '")); end != message.npos) {
      message.remove_prefix(end + 2);
    }
    fail(error.status(), message.substr(0, message.rfind(" (input '")));
  }
}

Sketch sketch_of(const std::string& op, std::vector<Sketch::Input> inputs, size_t outputs,
                 std::vector<Attribute> attributes) {
  Sketch sketch{std::move(inputs)};
  Names reads;
  std::ranges::transform(sketch.inputs, std::back_inserter(reads), &Sketch::Input::name);
  while (sketch.outputs.size() < outputs) {
    sketch.outputs.push_back(text(op, sketch.outputs.size()));
  }
  sketch.nodes.emplace_back("vision." + op, reads, sketch.outputs, std::move(attributes));
  return sketch;
}

Session compiled(const Vision& vision, const Sketch& sketch) {
  const std::string bytes = sketch.to_onnx();
  return Session(Model(vision.runtime, std::as_bytes(std::span(bytes))), vision.options);
}

}  // namespace

Vision::Vision(RuntimeOptions plugins, SessionOptions limits)
    : runtime(with_vision(std::move(plugins))), options(std::move(limits)) {}

Steps::Steps(const Vision& vision, const Sketch& sketch)
    : session_(plainly([&] { return compiled(vision, sketch); })) {}

Steps::Steps(const Vision& vision, const std::string& op, std::vector<Sketch::Input> inputs,
             size_t outputs, std::vector<Attribute> attributes)
    : Steps(vision, sketch_of(op, std::move(inputs), outputs, std::move(attributes))) {}

Result Steps::operator()(const std::vector<TensorView>& inputs, const Cancelled& cancelled) const {
  return plainly([&] { return session_.run(inputs, {.cancelled = cancelled}); });
}

std::vector<Attribute> attributes_of(const Json& settings) {
  std::vector<Attribute> attributes;
  for (const auto& [key, value] : settings.items()) {
    if (value.is_string()) {
      attributes.emplace_back(key, value.get<std::string>());
    } else if (value.is_boolean()) {
      attributes.emplace_back(key, int64_t{value.get<bool>()});
    } else {
      attributes.emplace_back(key, list_of<int64_t>(value));
    }
  }
  return attributes;
}

}  // namespace hexrun::deploy
