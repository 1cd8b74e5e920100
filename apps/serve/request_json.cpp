#include "serve/request_json.hpp"

#include <numeric>
#include <utility>

#include "hexrun/error.hpp"

namespace hexrun::serve {
namespace {

constexpr int kDeepest = 32;
constexpr size_t kMostKeys = 10'000;

/// The position after the string that opens at `at`, or the text's end.
size_t end_of_string(std::string_view json, size_t at) {
  for (++at; at < json.size() && json[at] != '"';) {
    at += json[at] == '\\' ? 2 : 1;
  }
  return std::min(at + 1, json.size());
}

/// The position of the comma or the bracket that follows the value at `at`, or the text's end.
size_t end_of_value(std::string_view json, size_t at) {
  for (size_t depth = 0; at < json.size();) {
    const char letter = json[at];
    const bool closes = letter == ']' || letter == '}';
    if (depth == 0 && (closes || letter == ',')) {
      break;
    }
    depth += letter == '[' || letter == '{' ? 1 : 0;
    depth -= closes ? 1 : 0;
    at = letter == '"' ? end_of_string(json, at) : at + 1;
  }
  return at;
}

/// Each letter of a key may be written as an escape of six.
bool spells(std::string_view quoted, std::string_view key) {
  if (quoted.find('\\') == std::string_view::npos) {
    return quoted.size() == key.size() + 2 && quoted.substr(1, key.size()) == key;
  }
  return quoted.size() <= 6 * key.size() + 2 && Json::parse(quoted, nullptr, false) == key;
}

}  // namespace

// The limits keep a body from exhausting the stack, or from taking quadratic time: the library
// looks through an object's keys at each new one, and through its siblings at its end.
Json parse_json(std::string_view json, Charge& memory) {
  using Event = Json::parse_event_t;
  // The lexer holds a token twice, a growing list is held twice, and so is one that is destroyed.
  constexpr size_t kCopiesOfText = 3;
  constexpr size_t kBytesOfEvent = 4 * sizeof(Json);
  memory.add(kCopiesOfText * json.size());
  size_t named = 0;
  std::array<size_t, kDeepest + 2> siblings{};  // By depth.
  return Json::parse(json, [&](int depth, Event event, const Json&) {
    memory.add(kBytesOfEvent);
    named += event == Event::key || event == Event::object_start;
    require(depth <= kDeepest && named <= kMostKeys,
            "the JSON is too deep, or has too many keys; the limits are ", kDeepest, " levels and ",
            kMostKeys, " keys");
    siblings[depth] += event == Event::value || event == Event::array_start;
    siblings[depth + 1] = 0;
    require(event != Event::object_start || siblings[depth] <= kMostKeys,
            "the JSON has an object in a list of more than ", kMostKeys, " items");
    return true;
  });
}

size_t bytes_of_tree(const Json& tree) {
  if (!tree.is_structured()) {
    return sizeof tree + (tree.is_string() ? tree.get_ref<const std::string&>().size() : 0);
  }
  const size_t keys = tree.is_object() ? tree.size() * sizeof(std::string) : 0;
  return std::transform_reduce(tree.begin(), tree.end(), sizeof tree + keys, std::plus(),
                               bytes_of_tree);
}

RequestJson::RequestJson(std::string_view json, Charge& memory)
    : tree_(parse_json(without_data(json, memory), memory)) {}

// This scan follows only strings and brackets. Whatever else is wrong, the parser then finds.
std::string RequestJson::without_data(std::string_view json, Charge& memory) {
  constexpr int kDepthOfInput = 3;  // {"inputs": [{
  std::string rest;
  size_t copied = 0;
  const auto copy_until = [&](size_t end) {
    memory.add(end - copied);
    rest += json.substr(copied, end - copied);
  };
  int64_t depth = 0;
  bool is_in_inputs = false;
  std::string_view last_string;
  for (size_t at = 0; at < json.size();) {
    const char letter = json[at];
    const size_t start = std::exchange(at, letter == '"' ? end_of_string(json, at) : at + 1);
    depth += letter == '[' || letter == '{' ? 1 : 0;
    depth -= letter == ']' || letter == '}' ? 1 : 0;
    if (letter == '"') {
      last_string = json.substr(start, at - start);
    } else if (letter == ':') {
      const std::string_view key = std::exchange(last_string, {});
      is_in_inputs = depth == 1 ? spells(key, "inputs") : is_in_inputs;
      if (is_in_inputs && depth == kDepthOfInput && spells(key, "data")) {
        require(data_.size() < kMostKeys, "the JSON has too many keys; the limit is ", kMostKeys);
        copy_until(at);
        rest += std::to_string(data_.size());
        copied = end_of_value(json, at);
        data_.push_back(json.substr(at, copied - at));
        at = copied;
      }
    }
  }
  copy_until(json.size());
  return rest;
}

std::string_view RequestJson::data_of(const Json& input) const {
  return data_.at(input.at("data").get<size_t>());
}

}  // namespace hexrun::serve
