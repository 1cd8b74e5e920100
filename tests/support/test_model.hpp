// Writes small ONNX models in memory, and runs them through the public API.
#pragma once

#include <map>

#include "hexrun/hexrun.hpp"

namespace hexrun::testing {

using Floats = std::vector<float>;

class TestModel {
 public:
  /// An extent of -1 is left open. With no shape, so is the rank.
  TestModel& input(const std::string& name, const std::optional<Shape>& shape,
                   hxr_dtype dtype = HXR_F32);
  TestModel& floats(const std::string& name, const Shape& shape, const Floats& values);
  TestModel& ints(const std::string& name, const Shape& values);

  /// `op` is "Relu", or "DOMAIN.Op". An attribute with one value is written as a single integer.
  /// The node is named after its one output.
  TestModel& node(const std::string& op, const std::vector<std::string>& inputs,
                  const std::string& output, const std::map<std::string, Shape>& attributes = {});
  TestModel& output(const std::string& name);

  std::string bytes() const;
  Model load(const Runtime& runtime = Runtime()) const;

 private:
  std::string graph_;
};

/// A runtime that also has the test plugins that are named.
inline Runtime runtime_with(std::initializer_list<std::string> plugins) {
  RuntimeOptions options;
  for (const std::string& name : plugins) {
    options.plugin_files.push_back(text(TEST_PLUGINS, "/", name, ".so"));
  }
  return Runtime(options);
}

/// Values from -1 to 1.
Floats random_floats(size_t count, unsigned seed);

template <class T = float>
std::vector<T> values_of(const Result& result, size_t index = 0) {
  const auto elements = result[index].tensor.elements<const T>();
  return {elements.begin(), elements.end()};
}

/// The Error that `action` throws. One with HXR_OK says that it threw none.
Error error_from(const std::function<void()>& action);

}  // namespace hexrun::testing
