// The bodies of the Open Inference Protocol's requests and responses, with binary tensors.
#pragma once

#include "deploy/stage.hpp"
#include "serve/http.hpp"
#include "tensors/array.hpp"

namespace hexrun::serve {

/// The protocol's BYTES. Here such a tensor is always one string.
inline constexpr hxr_dtype kBytes = HXR_NO_DTYPE;

/// Such as "FP32".
std::string_view datatype_of(hxr_dtype dtype);

struct Input {
  TensorView view() const { return array.view().with_lod(lod); }

  Array array;
  Shape lod;
  std::optional<std::string> string;  ///< In place of the array.
};

/// A request to infer. Throws HXR_ERROR_INVALID if it does not suit the signatures.
class Inference {
 public:
  Inference(const Request& request, const std::vector<deploy::Signature>& inputs,
            const std::vector<deploy::Signature>& outputs);

  /// In the signatures' order.
  const std::vector<Input>& inputs() const { return inputs_; }

  Response respond(const std::string& model, const Result& outputs) const;
  Response respond(const std::string& model, const std::string& only_output) const;

 private:
  struct Wanted {
    size_t index;
    std::string name;
    bool is_binary;
  };

  void read_inputs(const Json& list, std::string_view binary,
                   const std::vector<deploy::Signature>& signatures);
  void choose_outputs(const Json& document, const std::vector<deploy::Signature>& signatures);
  Response assemble(const std::string& model, Json outputs, const std::string& binary) const;

  Json id_;
  std::vector<Input> inputs_;
  std::vector<Wanted> wanted_;
};

}  // namespace hexrun::serve
