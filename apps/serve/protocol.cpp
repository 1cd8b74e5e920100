#include "serve/protocol.hpp"

#include <boost/archive/iterators/binary_from_base64.hpp>
#include <boost/archive/iterators/transform_width.hpp>

#include "lib/tensors/json_elements.hpp"
#include "lib/text/names.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun::serve {
namespace {

using deploy::Signature;

/// Indexed by `hxr_dtype`.
constexpr std::array<std::string_view, kDTypes.size()> kDatatypes{
    "BYTES",  "BOOL",   "INT8",   "INT16", "INT32", "INT64", "UINT8",
    "UINT16", "UINT32", "UINT64", "FP16",  "BF16",  "FP32",  "FP64"};

/// A length goes before each binary string, in little-endian order.
using StringLength = uint32_t;

/// Reports what the JSON library finds missing or mistyped as a fault of the request.
template <class Action, class... Parts>
auto in_request_context(const Action& action, const Parts&... parts) {
  try {
    return in_context(action, parts...);
  } catch (const Json::exception& error) {
    fail(HXR_ERROR_INVALID, parts..., ": ", reason_of(error));
  }
}

const Json& list_at(const Json& object, const char* key) {
  require(object.at(key).is_array(), "'", key, "' must be a list");
  return object.at(key);
}

/// Returns null if the key is missing.
const Json& optional_at(const Json& object, const char* key) {
  static const Json missing;
  return object.contains(key) ? object[key] : missing;
}

const Json& parameters_of(const Json& object) {
  static const Json none = Json::object();
  const Json& parameters = optional_at(object, "parameters");
  require(!parameters.contains("shared_memory_region"), "this server has no shared memory");
  require(!parameters.contains("classification"),
          "this server has no classification extension; a deployment's 'classes' does that");
  return parameters.is_null() ? none : parameters;
}

Shape naturals(const Json& list) {
  Shape numbers;
  for (const Json& number : list) {
    if (!number.is_number_unsigned() || number.get<uint64_t>() > kMaxElements) {
      fail(HXR_ERROR_INVALID, dump_line(number), " is no extent or offset");
    }
    numbers.push_back(number);
  }
  return numbers;
}

void decode_base64(std::string_view digits, Buffer& bytes) {
  namespace iterators = boost::archive::iterators;
  using Sextets = iterators::binary_from_base64<std::string_view::iterator>;
  using Bytes = iterators::transform_width<Sextets, 8, 6>;
  digits = digits.substr(0, digits.find_last_not_of('=') + 1);
  const size_t size = digits.size() * 3 / 4;
  try {
    std::copy_n(Bytes(digits.begin()), size, bytes.extend(size));
  } catch (const iterators::dataflow_exception&) {
    fail(HXR_ERROR_INVALID, "in JSON, a file must be in base64");
  }
}

Input from_binary(hxr_dtype dtype, const Shape& shape, std::string_view bytes, Account& memory) {
  Input input{dtype, shape, bytes, Buffer(&memory)};
  if (dtype == kBytes) {
    StringLength length = 0;
    bytes.copy(reinterpret_cast<char*>(&length), sizeof length);
    require(bytes.size() == sizeof length + length,
            "the binary data must be a 4-byte length and one string of that length");
    input.bytes.remove_prefix(sizeof length);
    return input;
  }
  require(bytes.size() == count_bytes(dtype, shape), "the binary data have ", bytes.size(),
          " bytes, but the shape ", shape, " takes ", count_bytes(dtype, shape));
  if (reinterpret_cast<uintptr_t>(bytes.data()) % size_of(dtype) != 0) {
    input.storage.append(bytes);
    input.bytes = input.storage.view();
  }
  return input;
}

Input from_json(hxr_dtype dtype, const Shape& shape, std::string_view data, Account& memory) {
  Input input{dtype, shape, {}, Buffer(&memory)};
  if (dtype == kBytes) {
    Charge charge(&memory);
    const Json tree = parse_json(data, charge);
    const Json* leaf = &tree;
    while (leaf->is_array() && leaf->size() == 1) {
      leaf = &leaf->front();
    }
    require(leaf->is_string(), "a BYTES tensor must hold one string");
    decode_base64(leaf->get_ref<const std::string&>(), input.storage);
  } else {
    check_element_count(data, shape);
    read_elements(data, {dtype, shape, input.storage.extend(count_bytes(dtype, shape))});
  }
  input.bytes = input.storage.view();
  return input;
}

/// A body with no JSON is the one input's bytes, and gives the one extent that may be open.
Input read_raw(const Signature& signature, std::string_view body, Account& memory) {
  if (signature.dtype == kBytes) {
    return {kBytes, {}, body, Buffer()};
  }
  Shape shape = signature.shape.value_or(Shape{HXR_UNKNOWN});
  if (const auto open = std::ranges::find(shape, HXR_UNKNOWN); open != shape.end()) {
    *open = 1;
    *open = std::ssize(body) / std::max<size_t>(count_bytes(signature.dtype, shape), 1);
  }
  return from_binary(signature.dtype, shape, body, memory);
}

/// Writes an object but for its closing brace, so that more keys may follow.
void write_open(const Json& object, Buffer& body) {
  const std::string whole = dump_line(object);
  body.append(std::string_view(whole).substr(0, whole.size() - 1));
}

/// Writes a JSON string in pieces, so that it is not held twice. They end at commas, and so not
/// within a character.
void write_string(std::string_view string, Buffer& body) {
  constexpr size_t kPiece = 1 << 16;
  body.append("\"");
  while (!string.empty()) {
    const std::string_view piece = string.substr(0, string.find(',', kPiece));
    const std::string quoted = dump_line(piece);
    body.append(std::string_view(quoted).substr(1, quoted.size() - 2));
    string.remove_prefix(piece.size());
  }
  body.append("\"");
}

}  // namespace

std::string_view datatype_of(hxr_dtype dtype) { return kDatatypes.at(dtype); }

Inference::Inference(Request& request, const std::vector<Signature>& inputs,
                     const std::vector<Signature>& outputs)
    : request_(request), trees_(&request.memory) {
  const std::string_view body = request.body.view();
  const auto parse_length = [&] { return parse_number<size_t>(*request.json_length); };
  const size_t length =
      request.json_length ? in_request_context(parse_length, kJsonLengthHeader) : body.size();
  require(length <= body.size(), kJsonLengthHeader, " is more than the body's length");
  if (request.json_length && length == 0) {
    require(std::ranges::count(inputs, false, &Signature::is_optional) == 1,
            "a request with no JSON needs a model of one input");
    const auto read = [&] { return read_raw(inputs[0], body, request.memory); };
    inputs_.push_back(in_request_context(read, "the body"));
    choose_outputs({{"parameters", {{"binary_data_output", true}}}}, outputs);
    return;
  }
  const auto read = [&] {
    const RequestJson json(body.substr(0, length), trees_);
    read_inputs(json, body.substr(length), inputs);
    choose_outputs(json.tree(), outputs);
    if (const Json& id = optional_at(json.tree(), "id"); !id.is_null()) {
      id_ = dump_line(id);
    }
  };
  in_request_context(read, "the request");
}

/// A binary input takes its bytes from the front of `binary`.
Input Inference::read_input(const RequestJson& json, const Json& given, std::string_view& binary) {
  const std::string datatype = given.at("datatype");
  const auto dtype =
      static_cast<hxr_dtype>(std::ranges::find(kDatatypes, datatype) - kDatatypes.begin());
  require(dtype == kBytes || is_dtype(dtype), "the datatype '", datatype, "' is none of ",
          join(kDatatypes));
  const Shape shape = naturals(list_at(given, "shape"));
  require(dtype != kBytes || count_elements(shape) == 1, "a BYTES tensor must hold one string");
  const Json& parameters = parameters_of(given);
  Input input{.storage = Buffer()};
  if (parameters.contains("binary_data_size")) {
    const size_t size = naturals(Json::array({parameters["binary_data_size"]}))[0];
    require(size <= binary.size(), "binary_data_size is ", size, ", but only ", binary.size(),
            " bytes are left after the JSON, whose length is in the header ", kJsonLengthHeader);
    input = from_binary(dtype, shape, binary.substr(0, size), request_.memory);
    binary.remove_prefix(size);
  } else {
    input = from_json(dtype, shape, json.data_of(given), request_.memory);
  }
  Lod lod;  // The protocol's parameters cannot be lists, so this is JSON in a string.
  for (const Json& level : parse_json(parameters.value("lod", "[]"), trees_)) {
    lod.push_back(naturals(level));
  }
  input.lod = pack_lod(lod);
  return input;
}

void Inference::read_inputs(const RequestJson& json, std::string_view binary,
                            const std::vector<Signature>& signatures) {
  std::vector<std::optional<Input>> found(signatures.size());
  for (const Json& given : list_at(json.tree(), "inputs")) {
    request_.check_wanted();
    const std::string name = given.at("name");
    const auto read = [&] {
      const size_t index =
          find_name(name, names_of(signatures), HXR_ERROR_INVALID, "the model has no input");
      require(!found[index], "the input is given twice");
      found[index] = read_input(json, given, binary);
      require(found[index]->dtype != kBytes || signatures[index].dtype == kBytes,
              "the datatype must be ", datatype_of(signatures[index].dtype), ", not BYTES");
    };
    in_request_context(read, "input '", name, "'");
  }
  require(binary.empty(), binary.size(), " bytes at the end of the body belong to no input");
  for (size_t i = 0; i < found.size(); ++i) {
    require(found[i] || signatures[i].is_optional, "the input '", signatures[i].name,
            "' is missing");
    inputs_.push_back(found[i] ? std::move(*found[i]) : Input{.storage = Buffer()});
  }
}

void Inference::choose_outputs(const Json& document, const std::vector<Signature>& signatures) {
  const bool is_binary = parameters_of(document).value("binary_data_output", false);
  for (const Json& asked : optional_at(document, "outputs")) {
    const std::string name = asked.at("name");
    const auto read = [&] {
      require(std::ranges::count(wanted_, name, &Wanted::name) == 0,
              "the output is asked for twice");
      const size_t index =
          find_name(name, names_of(signatures), HXR_ERROR_INVALID, "the model has no output");
      wanted_.emplace_back(index, name, parameters_of(asked).value("binary_data", is_binary));
    };
    in_request_context(read, "output '", name, "'");
  }
  const bool wants_all = wanted_.empty();
  for (size_t i = 0; wants_all && i < signatures.size(); ++i) {
    wanted_.emplace_back(i, signatures[i].name, is_binary);
  }
}

/// Writes the response up to its list of outputs.
Response Inference::begin_response(const std::string& model) {
  inputs_.clear();
  request_.body = Buffer();
  Response response{200, Buffer(&request_.memory)};
  write_open({{"model_name", model}, {"model_version", "1"}}, response.body);
  if (!id_.empty()) {
    response.body.append(R"(,"id":)");
    response.body.append(id_);
  }
  response.body.append(R"(,"outputs":[)");
  return response;
}

void Inference::end_json(Response& response) const {
  response.body.append("]}");
  if (std::ranges::any_of(wanted_, &Wanted::is_binary)) {
    response.headers = {{"Content-Type", "application/octet-stream"},
                        {kJsonLengthHeader, text(response.body.size())}};
  }
}

Response Inference::respond(const std::string& model, const Result& outputs) {
  Response response = begin_response(model);
  const TextSink sink = sink_of(request_, response.body);
  for (const Wanted& wanted : wanted_) {
    const TensorView tensor = outputs[wanted.index].tensor;
    Json output{{"name", wanted.name},
                {"datatype", datatype_of(tensor.dtype)},
                {"shape", tensor.copy_shape()}};
    if (tensor.lod_size > 0) {
      output["parameters"]["lod"] = dump_line(unpack_lod(tensor.packed_lod()));
    }
    if (wanted.is_binary) {
      output["parameters"]["binary_data_size"] = tensor.bytes();
    }
    write_open(output, response.body);
    if (!wanted.is_binary) {
      sink(R"(,"data":)");
      write_elements(tensor, sink);
    }
    sink(&wanted == &wanted_.back() ? "}" : "},");
  }
  end_json(response);
  for (const Wanted& wanted : wanted_) {
    if (const TensorView tensor = outputs[wanted.index].tensor; wanted.is_binary) {
      sink({static_cast<const char*>(tensor.data), tensor.bytes()});
    }
  }
  return response;
}

Response Inference::respond(const std::string& model, std::string_view only_output) {
  Response response = begin_response(model);
  Json output{{"name", wanted_[0].name}, {"datatype", datatype_of(kBytes)}, {"shape", Shape{1}}};
  if (!wanted_[0].is_binary) {
    write_open(output, response.body);
    response.body.append(R"(,"data":[)");
    write_string(only_output, response.body);
    response.body.append("]}");
    end_json(response);
    return response;
  }
  const auto length = static_cast<StringLength>(only_output.size());
  output["parameters"]["binary_data_size"] = sizeof length + only_output.size();
  response.body.append(dump_line(output));
  end_json(response);
  response.body.append({reinterpret_cast<const char*>(&length), sizeof length});
  response.body.append(only_output);
  return response;
}

}  // namespace hexrun::serve
