// Runs the `vision` plugin's operators, which are the one implementation of all processing.
#pragma once

#include "hexrun/hexrun.hpp"
#include "onnx_writer.hpp"
#include "text/json.hpp"

namespace hexrun::deploy {

/// A runtime that has that plugin, and the options of its sessions.
struct Vision {
  explicit Vision(RuntimeOptions plugins = {}, SessionOptions limits = {.devices = "ref"});

  Runtime runtime;
  SessionOptions options;
};

/// A few operators, compiled. Messages leave out their nodes, which users never wrote.
class Steps {
 public:
  Steps(const Vision& vision, const Sketch& sketch);

  /// One operator, which reads all the inputs.
  Steps(const Vision& vision, const std::string& op, std::vector<Sketch::Input> inputs,
        size_t outputs, std::vector<Attribute> attributes = {});

  Result operator()(const std::vector<TensorView>& inputs, const Cancelled& cancelled = {}) const;

 private:
  Session session_;
};

inline const Sketch::Input kPixels{"pixels", HXR_U8, Shape{HXR_UNKNOWN, HXR_UNKNOWN, 3}};
inline const Sketch::Input kFrame{"frame", HXR_F32, Shape{8}};

/// Gives the pixels of a picture's file, as u8[height, width, 3].
class Decoder {
 public:
  explicit Decoder(const Vision& vision)
      : steps_(vision, "decode", {{"file", HXR_U8, Shape{HXR_UNKNOWN}}}, 1) {}

  Result operator()(std::string_view file, const Cancelled& cancelled = {}) const {
    const Shape size{std::ssize(file)};
    return steps_({{HXR_U8, size, file.data()}}, cancelled);
  }

 private:
  Steps steps_;
};

/// Of an object whose values are words, flags, integers and lists of integers.
std::vector<Attribute> attributes_of(const Json& settings);

/// One number or a list, as a list.
template <class T>
std::vector<T> list_of(const Json& given) {
  return given.is_array() ? given.get<std::vector<T>>() : std::vector{given.get<T>()};
}

}  // namespace hexrun::deploy
