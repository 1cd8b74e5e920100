#include "serve/protocol.hpp"

#include <boost/archive/iterators/binary_from_base64.hpp>
#include <boost/archive/iterators/transform_width.hpp>

#include "hexrun/suggestion.hpp"
#include "tensors/json_elements.hpp"
#include "text/parsing.hpp"

namespace hexrun::serve {
namespace {

using deploy::Signature;

/// Indexed by `hxr_dtype`.
constexpr std::array<std::string_view, kDTypes.size()> kDatatypes{
    "BYTES",  "BOOL",   "INT8",   "INT16", "INT32", "INT64", "UINT8",
    "UINT16", "UINT32", "UINT64", "FP16",  "BF16",  "FP32",  "FP64"};

/// Before each binary string, in little-endian order.
using StringLength = uint32_t;

/// Reports what the JSON library finds missing or mistyped as a fault of the request.
template <class Action, class... Parts>
auto reading(const Action& action, const Parts&... parts) {
  try {
    return in_context(action, parts...);
  } catch (const Json::exception& error) {
    fail(HXR_ERROR_INVALID, parts..., ": ", reason_of(error));
  }
}

/// The limits keep a body from exhausting the stack, or from taking quadratic time: the library
/// looks through an object's keys at each new one, and through its siblings at its end.
Json parse(std::string_view json) {
  using Event = Json::parse_event_t;
  constexpr int kDeepest = 32;
  constexpr size_t kMostKeys = 10'000;
  size_t named = 0;
  std::array<size_t, kDeepest + 2> siblings{};  // By depth.
  return Json::parse(json, [&](int depth, Event event, const Json&) {
    named += event == Event::key || event == Event::object_start;
    require(depth <= kDeepest && named <= kMostKeys, "it is too deep, or has too many keys");
    siblings[depth] += event == Event::value || event == Event::array_start;
    siblings[depth + 1] = 0;
    require(event != Event::object_start || siblings[depth] <= kMostKeys,
            "it has an object within a long list");
    return true;
  });
}

const Json& list_at(const Json& object, const char* key) {
  require(object.at(key).is_array(), "'", key, "' must be a list");
  return object.at(key);
}

Json parameters_of(const Json& object) {
  Json parameters = object.value("parameters", Json());
  require(!parameters.contains("shared_memory_region"), "this server has no shared memory");
  require(!parameters.contains("classification"),
          "this server has no classification extension; a deployment's 'classes' does that");
  return parameters.is_null() ? Json::object() : parameters;
}

size_t index_of(const std::string& name, const std::vector<Signature>& signatures) {
  std::vector<std::string> names;
  std::ranges::transform(signatures, std::back_inserter(names), &Signature::name);
  const size_t index = std::ranges::find(names, name) - names.begin();
  if (index == names.size()) {
    fail(HXR_ERROR_INVALID, "there is none of that name", suggestion(name, names),
         " There are: ", join(names), ".");
  }
  return index;
}

Shape naturals(const Json& list) {
  Shape numbers;
  for (const Json& number : list) {
    require(number.is_number_unsigned() && number.get<uint64_t>() <= kMaxElements,
            dump_line(number), " is no extent or offset");
    numbers.push_back(number);
  }
  return numbers;
}

std::string from_base64(std::string_view digits) {
  namespace iterators = boost::archive::iterators;
  using Sextets = iterators::binary_from_base64<std::string_view::iterator>;
  using Bytes = iterators::transform_width<Sextets, 8, 6>;
  digits = digits.substr(0, digits.find_last_not_of('=') + 1);
  std::string bytes(digits.size() * 3 / 4, '\0');
  try {
    std::copy_n(Bytes(digits.begin()), bytes.size(), bytes.begin());
  } catch (const iterators::dataflow_exception&) {
    fail(HXR_ERROR_INVALID, "in JSON, a file must be in base64");
  }
  return bytes;
}

Input from_binary(hxr_dtype dtype, const Shape& shape, std::string_view bytes) {
  if (dtype == kBytes) {
    StringLength length = 0;
    bytes.copy(reinterpret_cast<char*>(&length), sizeof length);
    require(bytes.size() == sizeof length + length, "its data are not one length and one string");
    return {.string = std::string(bytes.substr(sizeof length))};
  }
  require(bytes.size() == count_bytes(dtype, shape), "it has ", bytes.size(),
          " bytes, but the shape ", shape, " takes ", count_bytes(dtype, shape));
  return {Array({dtype, shape, bytes.data()})};
}

Input from_json(hxr_dtype dtype, const Shape& shape, const Json& data) {
  if (dtype != kBytes) {
    return {elements_from_json(data, dtype, shape)};
  }
  const std::vector<const Json*> strings = leaves_of(data);
  require(strings.size() == 1, "it must hold one string");
  return {.string = from_base64(strings[0]->get<std::string_view>())};
}

/// Takes its part from the front of `binary`.
Input read_input(const Json& given, std::string_view& binary) {
  const std::string datatype = given.at("datatype");
  const auto dtype =
      static_cast<hxr_dtype>(std::ranges::find(kDatatypes, datatype) - kDatatypes.begin());
  require(dtype == kBytes || is_dtype(dtype), "its datatype '", datatype, "' is none of ",
          join(kDatatypes));
  const Shape shape = naturals(list_at(given, "shape"));
  require(dtype != kBytes || count_elements(shape) == 1, "it must hold one string");
  const Json parameters = parameters_of(given);
  Input input;
  if (parameters.contains("binary_data_size")) {
    const size_t size = naturals(Json::array({parameters["binary_data_size"]}))[0];
    require(size <= binary.size(), "its binary_data_size is ", size, ", but only ", binary.size(),
            " bytes are left after the JSON, whose length is in the header ", kJsonLengthHeader);
    input = from_binary(dtype, shape, binary.substr(0, size));
    binary.remove_prefix(size);
  } else {
    input = from_json(dtype, shape, given.at("data"));
  }
  Lod lod;  // The protocol's parameters cannot be lists, so this is JSON in a string.
  for (const Json& level : parse(parameters.value("lod", "[]"))) {
    lod.push_back(naturals(level));
  }
  input.lod = pack_lod(lod);
  return input;
}

/// A body with no JSON is the one input's bytes, and gives the one extent that may be open.
Input read_raw(const Signature& signature, std::string_view body) {
  if (signature.dtype == kBytes) {
    return {.string = std::string(body)};
  }
  Shape shape = signature.shape.value_or(Shape{HXR_UNKNOWN});
  if (const auto open = std::ranges::find(shape, HXR_UNKNOWN); open != shape.end()) {
    *open = 1;
    *open = std::ssize(body) / std::max<size_t>(count_bytes(signature.dtype, shape), 1);
  }
  return from_binary(signature.dtype, shape, body);
}

}  // namespace

std::string_view datatype_of(hxr_dtype dtype) { return kDatatypes.at(dtype); }

Inference::Inference(const Request& request, const std::vector<Signature>& inputs,
                     const std::vector<Signature>& outputs) {
  const std::string_view body = request.body;
  const auto parse_length = [&] { return parse_number<size_t>(*request.json_length); };
  const size_t length =
      request.json_length ? reading(parse_length, kJsonLengthHeader) : body.size();
  require(length <= body.size(), kJsonLengthHeader, " is more than the body's length");
  if (request.json_length && length == 0) {
    require(inputs.size() == 1, "a request with no JSON needs a model of one input");
    inputs_.push_back(reading([&] { return read_raw(inputs[0], body); }, "the body"));
    choose_outputs({{"parameters", {{"binary_data_output", true}}}}, outputs);
    return;
  }
  const auto read = [&] {
    const Json document = parse(body.substr(0, length));
    read_inputs(list_at(document, "inputs"), body.substr(length), inputs);
    choose_outputs(document, outputs);
    id_ = document.value("id", Json());
  };
  reading(read, "the request");
}

void Inference::read_inputs(const Json& list, std::string_view binary,
                            const std::vector<Signature>& signatures) {
  std::vector<std::optional<Input>> found(signatures.size());
  for (const Json& given : list) {
    const std::string name = given.at("name");
    const auto read = [&] {
      const size_t index = index_of(name, signatures);
      require(!found[index], "it is given twice");
      found[index] = read_input(given, binary);
      require(!found[index]->string || signatures[index].dtype == kBytes, "it must be ",
              datatype_of(signatures[index].dtype), ", not BYTES");
    };
    reading(read, "input '", name, "'");
  }
  require(binary.empty(), binary.size(), " bytes at its end belong to no input");
  for (size_t i = 0; i < found.size(); ++i) {
    require(found[i].has_value(), "the input '", signatures[i].name, "' is missing");
    inputs_.push_back(std::move(*found[i]));
  }
}

void Inference::choose_outputs(const Json& document, const std::vector<Signature>& signatures) {
  const bool is_binary = parameters_of(document).value("binary_data_output", false);
  for (const Json& asked : document.value("outputs", Json())) {
    const std::string name = asked.at("name");
    const auto read = [&] {
      require(std::ranges::count(wanted_, name, &Wanted::name) == 0, "it is asked for twice");
      wanted_.emplace_back(index_of(name, signatures), name,
                           parameters_of(asked).value("binary_data", is_binary));
    };
    reading(read, "output '", name, "'");
  }
  const bool wants_all = wanted_.empty();
  for (size_t i = 0; wants_all && i < signatures.size(); ++i) {
    wanted_.emplace_back(i, signatures[i].name, is_binary);
  }
}

Response Inference::assemble(const std::string& model, Json outputs,
                             const std::string& binary) const {
  Json document{{"model_name", model}, {"model_version", "1"}};
  if (!id_.is_null()) {
    document["id"] = id_;
  }
  document["outputs"] = std::move(outputs);
  Response response;
  response.body = dump_line(document);
  if (std::ranges::any_of(wanted_, &Wanted::is_binary)) {
    response.headers = {{"Content-Type", "application/octet-stream"},
                        {kJsonLengthHeader, text(response.body.size())}};
    response.body += binary;
  }
  return response;
}

Response Inference::respond(const std::string& model, const Result& outputs) const {
  Json list = Json::array();
  std::string binary;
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
      binary += std::string_view(static_cast<const char*>(tensor.data), tensor.bytes());
    } else {
      output["data"] = elements_to_json(tensor);
    }
    list.push_back(std::move(output));
  }
  return assemble(model, std::move(list), binary);
}

Response Inference::respond(const std::string& model, const std::string& only_output) const {
  Json output{{"name", wanted_[0].name}, {"datatype", datatype_of(kBytes)}, {"shape", Shape{1}}};
  std::string binary;
  if (wanted_[0].is_binary) {
    const auto length = static_cast<StringLength>(only_output.size());
    binary = std::string(reinterpret_cast<const char*>(&length), sizeof length) + only_output;
    output["parameters"]["binary_data_size"] = binary.size();
  } else {
    output["data"] = Json::array({only_output});
  }
  return assemble(model, Json::array({output}), binary);
}

}  // namespace hexrun::serve
