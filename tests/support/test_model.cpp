#include "test_model.hpp"

#include <protozero/pbf_writer.hpp>
#include <random>

namespace hexrun::testing {
namespace {

using protozero::pbf_writer;

// The field numbers are those of onnx.proto.

int onnx_type(hxr_dtype dtype) {
  return std::map<hxr_dtype, int>{{HXR_F32, 1}, {HXR_I32, 6}, {HXR_I64, 7}, {HXR_BOOL, 9}}.at(
      dtype);
}

void add_initializer(std::string& graph, const std::string& name, const TensorView& tensor) {
  pbf_writer top(graph);
  pbf_writer message(top, 5);
  message.add_packed_int64(1, tensor.shape().begin(), tensor.shape().end());
  message.add_int32(2, onnx_type(tensor.dtype));
  message.add_string(8, name);
  message.add_bytes(9, static_cast<const char*>(tensor.data), tensor.bytes());
}

}  // namespace

TestModel& TestModel::input(const std::string& name, const std::optional<Shape>& shape,
                            hxr_dtype dtype) {
  std::string extents;
  for (const int64_t extent : shape.value_or(Shape())) {
    pbf_writer list(extents);
    pbf_writer(list, 1).add_int64(1, extent);
  }
  pbf_writer top(graph_);
  pbf_writer value(top, 11);
  value.add_string(1, name);
  pbf_writer type(value, 2);
  pbf_writer tensor(type, 1);
  tensor.add_int32(1, onnx_type(dtype));
  if (shape) {
    tensor.add_message(2, extents);
  }
  return *this;
}

TestModel& TestModel::floats(const std::string& name, const Shape& shape, const Floats& values) {
  add_initializer(graph_, name, {HXR_F32, shape, values.data()});
  return *this;
}

TestModel& TestModel::ints(const std::string& name, const Shape& values) {
  add_initializer(graph_, name, {HXR_I64, Shape{std::ssize(values)}, values.data()});
  return *this;
}

TestModel& TestModel::node(const std::string& op, const std::vector<std::string>& inputs,
                           const std::string& output,
                           const std::map<std::string, Shape>& attributes) {
  pbf_writer top(graph_);
  pbf_writer message(top, 1);
  for (const std::string& input : inputs) {
    message.add_string(1, input);
  }
  message.add_string(2, output);
  const size_t dot = op.find('.');
  message.add_string(4, op.substr(dot + 1));
  message.add_string(7, dot == std::string::npos ? "" : op.substr(0, dot));
  for (const auto& [name, values] : attributes) {
    pbf_writer attribute(message, 5);
    attribute.add_string(1, name);
    attribute.add_int32(20, values.size() == 1 ? 2 : 7);
    for (const int64_t value : values) {
      attribute.add_int64(values.size() == 1 ? 3 : 8, value);
    }
  }
  return *this;
}

TestModel& TestModel::output(const std::string& name) {
  pbf_writer top(graph_);
  pbf_writer(top, 12).add_string(1, name);
  return *this;
}

std::string TestModel::bytes() const {
  std::string model;
  pbf_writer top(model);
  top.add_int64(1, 8);
  top.add_message(7, graph_);
  pbf_writer(top, 8).add_int64(2, 18);
  return model;
}

Model TestModel::load(const Runtime& runtime) const {
  const std::string model = bytes();
  return {runtime, std::as_bytes(std::span(model))};
}

Floats random_floats(size_t count, unsigned seed) {
  std::mt19937 engine(seed);
  std::uniform_real_distribution<float> uniform(-1, 1);
  Floats values(count);
  std::ranges::generate(values, [&] { return uniform(engine); });
  return values;
}

Error error_from(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  return {HXR_OK, "nothing was thrown"};
}

}  // namespace hexrun::testing
