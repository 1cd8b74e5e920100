// Turns an option's text into its value. Each throws HXR_ERROR_USAGE with the reason alone.
#pragma once

#include <cmath>

#include "hexrun/limits.hpp"
#include "hexrun/tensor.hpp"
#include "text/parsing.hpp"

namespace hexrun::cli {

inline std::string not_empty(const std::string& given) {
  usage_if(given.empty(), "it is empty");
  return given;
}

inline auto count_from(int64_t least, int64_t most = INT32_MAX) {
  return [=](const std::string& given) {
    const auto count = parse_number<int64_t>(given);
    usage_if(count < least || count > most, "it must be from ", least, " to ", most);
    return count;
  };
}

inline double not_negative(const std::string& given) {
  const auto value = parse_number<double>(given);
  usage_if(!(value >= 0), "it must not be negative");
  return value;
}

inline double seconds(const std::string& given) {
  const auto value = parse_number<double>(given);
  usage_if(!(value >= 0.001 && value <= 1e6), "it must be from 0.001 to 1000000");
  return value;
}

inline uint64_t milliseconds(const std::string& given) {
  return std::llround(seconds(given) * 1000);
}

inline size_t bytes_of_megabytes(const std::string& given) {
  return count_from(1, 1'000'000'000)(given) * 1'000'000;
}

inline std::string activation_name(const std::string& given) {
  usage_if(given != "softmax" && given != "sigmoid" && given != "none",
           "it must be softmax, sigmoid or none");
  return given;
}

inline std::vector<double> per_channel(const std::string& given) {
  std::vector<double> values;
  for (const std::string_view part : split(given, ',')) {
    values.push_back(parse_number<double>(part));
    usage_if(!std::isfinite(values.back()), "it must be finite");
  }
  usage_if(values.size() != 1 && values.size() != 3, "it needs one number, or three");
  return values;
}

inline Shape picture_size(const std::string& given) {
  Shape size;
  for (const std::string_view part : split(given, 'x')) {
    size.push_back(count_from(1, kMaxPictureSide)(std::string(part)));
  }
  usage_if(size.size() > 2, "it must be a number or HEIGHTxWIDTH");
  return size;
}

}  // namespace hexrun::cli
