#include "mutation.hpp"

#include <cstring>
#include <protozero/pbf_writer.hpp>

#include "hexrun/sdk/protobuf.hpp"
#include "lib/text/json.hpp"

namespace hexrun::fuzz {
namespace {

using namespace sdk::protobuf;

constexpr int kDeepest = 24;

struct Field {
  uint32_t number;
  Wire wire;
  std::string_view whole;
  std::string_view contents;  ///< If it holds bytes.
};

/// None unless the bytes are a message.
std::vector<Field> fields_of(std::string_view bytes) {
  std::vector<Field> fields;
  try {
    pbf_reader message(bytes.data(), bytes.size());
    for (const char* start = bytes.data(); message.next(); start = message.data().data()) {
      Field& field = fields.emplace_back(Field{message.tag(), message.wire_type()});
      if (field.wire == Wire::length_delimited) {
        field.contents = view(message);
      } else {
        message.skip();
      }
      field.whole = {start, message.data().data()};
    }
  } catch (const protozero::exception&) {
    fields.clear();
  }
  return fields;
}

void collect(Json& value, int depth, std::vector<Json*>& all) {
  all.push_back(&value);
  for (auto item = value.begin(); value.is_structured() && depth < kDeepest && item != value.end();
       ++item) {
    collect(*item, depth + 1, all);
  }
}

}  // namespace

void Mutator::mutate(std::string& bytes, int depth) {
  const bool keeps_form = depth == 0 || (depth < kDeepest && below(12) != 0);
  if (keeps_form && (mutate_json(bytes) || mutate_message(bytes, depth))) {
    return;
  }
  if (bytes.size() >= sizeof(int64_t) && below(2) == 0) {
    plant_number(bytes);
  } else {
    blindly_(bytes);
  }
}

bool Mutator::mutate_message(std::string& bytes, int depth) {
  const std::vector<Field> fields = fields_of(bytes);
  if (fields.empty()) {
    return false;
  }
  // The first part of an input is what it is about. Further in, long fields hold the most.
  const Field& one = among(fields);
  const Field& other = among(fields);
  const Field& field = depth == 0 && below(2) == 0                              ? fields[0]
                       : one.whole.size() > other.whole.size() && below(2) == 0 ? one
                                                                                : other;
  std::string changed;
  protozero::pbf_writer writer(changed);
  if (const size_t way = below(depth == 0 ? 200 : 24); way < 3) {
    changed = std::string(way == 0 ? "" : way == 1 ? field.whole : among(fields).whole);
    changed += way == 0 ? "" : field.whole;
  } else if (field.wire == Wire::varint) {
    writer.add_int64(field.number, below(2) == 0 ? among(kOddIntegers) : below(28));
  } else if (field.wire == Wire::fixed32) {
    writer.add_float(field.number, static_cast<float>(among(kOddReals)));
  } else if (field.wire == Wire::fixed64) {
    writer.add_double(field.number, among(kOddReals));
  } else {
    std::string contents(field.contents);
    mutate(contents, depth + 1);
    writer.add_bytes(field.number, contents);
  }
  bytes.replace(field.whole.data() - bytes.data(), field.whole.size(), changed);
  return true;
}

bool Mutator::mutate_json(std::string& bytes) {
  constexpr int kMostBrackets = 50'000;  // Copying and printing recurse.
  if (!bytes.starts_with('{') || bytes.find(std::string(kDeepest, '[')) != std::string::npos ||
      std::ranges::count(bytes, '{') > kMostBrackets || !Json::accept(bytes)) {
    return false;
  }
  Json document = Json::parse(bytes);
  std::vector<Json*> all;
  collect(document, 0, all);
  Json& value = *among(all);
  if (below(6) == 0) {
    value = Json(*among(all));
  } else if (value.is_structured() && !value.empty()) {
    const auto item = std::next(value.begin(), static_cast<ptrdiff_t>(below(value.size())));
    value.is_array() && below(2) == 0 ? value.push_back(Json(*item)) : void(value.erase(item));
  } else if (value.is_string()) {
    blindly_(value.get_ref<std::string&>());
  } else if (value.is_boolean()) {
    value = !value.get<bool>();
  } else {
    value = value.is_number_float() ? Json(among(kOddReals)) : Json(among(kOddIntegers));
  }
  bytes = dump_line(document);
  return true;
}

/// Raw elements are mostly at the end of their bytes, and aligned to that.
void Mutator::plant_number(std::string& bytes) {
  const auto plant = [&](auto number) {
    const size_t from_end = (1 + below(bytes.size() / sizeof number)) * sizeof number;
    std::memcpy(&bytes[bytes.size() - from_end], &number, sizeof number);
  };
  const size_t kind = below(3);
  if (kind == 0) {
    plant(static_cast<float>(among(kOddReals)));
  } else if (kind == 1) {
    plant(static_cast<int32_t>(among(kOddIntegers)));
  } else {
    plant(among(kOddIntegers));
  }
}

}  // namespace hexrun::fuzz
