// The bodies of the Open Inference Protocol's requests and responses, with binary tensors.
#pragma once

#include "lib/deployment/signature.hpp"
#include "serve/message.hpp"
#include "serve/request_json.hpp"

namespace hexrun::serve {

/// The protocol's BYTES. Here such a tensor is always one string.
inline constexpr hxr_dtype kBytes = HXR_NO_DTYPE;

/// The protocol's name of a type, such as "FP32".
std::string_view datatype_of(hxr_dtype dtype);

struct Input {
  TensorView view() const { return TensorView(dtype, shape, bytes.data()).with_lod(lod); }

  hxr_dtype dtype = kBytes;
  Shape shape;
  std::string_view bytes;  ///< The elements, or the string. They lie in the body or in `storage`.
  Buffer storage;
  Shape lod;
};

/// A request to infer. Throws HXR_ERROR_INVALID if it does not suit the signatures.
class Inference {
 public:
  /// Borrows the request, which pays for the inputs and the response.
  Inference(Request& request, const std::vector<deploy::Signature>& inputs,
            const std::vector<deploy::Signature>& outputs);

  /// The inputs are in the signatures' order. An optional one that was left out has no type.
  const std::vector<Input>& inputs() const { return inputs_; }

  /// Each of these first frees the inputs, and the request's body.
  Response respond(const std::string& model, const Result& outputs);
  Response respond(const std::string& model, std::string_view only_output);

 private:
  struct Wanted {
    size_t index;
    std::string name;
    bool is_binary;
  };

  Input read_input(const RequestJson& json, const Json& given, std::string_view& binary);
  void read_inputs(const RequestJson& json, std::string_view binary,
                   const std::vector<deploy::Signature>& signatures);
  void choose_outputs(const Json& document, const std::vector<deploy::Signature>& signatures);
  Response begin_response(const std::string& model);
  void end_json(Response& response) const;

  Request& request_;
  Charge trees_;    ///< This pays for parsed JSON, and for what is copied from it.
  std::string id_;  ///< The request's `id`, as JSON.
  std::vector<Input> inputs_;
  std::vector<Wanted> wanted_;
};

}  // namespace hexrun::serve
