#include "options/value_types.hpp"

#include <cmath>

#include "hexrun/limits.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun::cli::values {

Json blue_first(const std::string& /*given*/) { return "bgr"; }

Json any_text(const std::string& given) { return given; }

Json nonempty_text(const std::string& given) {
  usage_if(given.empty(), "the value must not be empty");
  return given;
}

Json integer_within(const std::string& given, int64_t least, int64_t greatest) {
  const auto number = parse_number<int64_t>(given);
  usage_if(number < least || number > greatest, "the value must be from ", least, " to ", greatest);
  return number;
}

Json seed(const std::string& given) { return parse_number<uint64_t>(given); }

Json nonnegative_number(const std::string& given) {
  const auto number = parse_number<double>(given);
  usage_if(!(number >= 0), "the value must be 0 or more");
  return number;
}

Json seconds(const std::string& given) {
  const auto number = parse_number<double>(given);
  usage_if(!(number >= 0.001 && number <= 1e6), "the time must be from 0.001 to 1000000 seconds");
  return number;
}

Json activation(const std::string& given) {
  usage_if(given != "softmax" && given != "sigmoid" && given != "none",
           "the activation must be softmax, sigmoid or none");
  return given;
}

Json name_list(const std::string& given) {
  usage_if(given.empty(), "the list must not be empty");
  Json names = Json::array();
  for (const std::string_view name : split(given, ',')) {
    names.push_back(trim(name));
  }
  return names;
}

Json buckets(const std::string& given) {
  Json sizes = Json::array();
  for (const Json& size : name_list(given)) {
    sizes.push_back(integer_within(size, 1, 65'536));
  }
  return sizes;
}

Json device_option(const std::string& given) {
  const size_t dot = given.find('.');
  const size_t equals = given.find('=');
  usage_if(equals == std::string::npos || dot > equals,
           "the value is not BACKEND.KEY=VALUE, as x86.isa=avx2 is");
  Json option;
  option[given.substr(0, dot)][given.substr(dot + 1, equals - dot - 1)] = given.substr(equals + 1);
  return option;
}

Json state(const std::string& given) {
  const size_t equals = given.find('=');
  usage_if(equals == std::string::npos || equals == 0 || equals + 1 == given.size(),
           "the value is not INPUT=OUTPUT, as 'past_key_values.*=present.*' is");
  return Json::array({given.substr(0, equals), given.substr(equals + 1)});
}

Json channel_values(const std::string& given) {
  std::vector<double> numbers;
  for (const std::string_view part : split(given, ',')) {
    numbers.push_back(parse_number<double>(part));
    usage_if(!std::isfinite(numbers.back()), "each number must be finite");
  }
  usage_if(numbers.size() != 1 && numbers.size() != 3,
           "the value must be one number, or three for red, green and blue");
  return numbers;
}

Json channel_divisors(const std::string& given) {
  Json numbers = channel_values(given);
  usage_if(std::count(numbers.begin(), numbers.end(), 0.0) > 0,
           "a number cannot be 0, since pixels are divided by it");
  return numbers;
}

Json picture_size(const std::string& given) {
  Json sides = Json::array();
  for (const std::string_view part : split(given, 'x')) {
    sides.push_back(integer_within(std::string(part), 1, kMaxPictureSide));
  }
  usage_if(sides.size() > 2, "the size must be one number or HEIGHTxWIDTH");
  return sides;
}

Json resize(const std::string& given) {
  const Json size = picture_size(given);
  return {{"mode", size.size() == 1 ? "short_side" : "stretch"}, {"size", size}};
}

}  // namespace hexrun::cli::values
