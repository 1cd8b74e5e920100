#include "lib/tensors/json_elements.hpp"

#include <charconv>
#include <cmath>
#include <utility>

#include "internal/float16.hpp"

namespace hexrun {
namespace {

std::span<uint16_t> bits_of(const TensorView& tensor) {
  return TensorView(HXR_U16, tensor.shape(), tensor.data).elements<uint16_t>();
}

/// Calls `visit` with each element: a bool, an integer, or the double that a float prints as.
template <class Visit>
void for_each_element(const TensorView& tensor, const Visit& visit) {
  if (is_float16(tensor.dtype)) {
    for (const uint16_t bits : bits_of(tensor)) {
      visit(double{decode_float16(tensor.dtype, bits)});
    }
    return;
  }
  visit_dtype(tensor.dtype, [&]<class T>(T) {
    for (const T element : tensor.elements<const T>()) {
      if constexpr (std::is_same_v<T, float>) {
        visit(shortest(element));
      } else {
        visit(element);
      }
    }
  });
}

bool is_blank(char letter) {
  return letter == ' ' || letter == '\n' || letter == '\r' || letter == '\t';
}

/// Calls `visit` with the text of each element, and checks the brackets and commas between them.
template <class Visit>
void for_each_token(std::string_view list, const Visit& visit) {
  int depth = 0;
  char last = ',';  // A bracket, a comma, or the first letter of an element.
  for (const auto* at = list.begin(); at != list.end();) {
    const char letter = *at;
    const auto* const start = at++;
    if (is_blank(letter)) {
      continue;
    }
    const bool follows_value = last != ',' && last != '[';
    if (letter == ',' || letter == ']') {
      require(depth > 0 && (follows_value || (letter == ']' && last == '[')),
              "the data list has a comma or a bracket too many");
      depth -= letter == ']' ? 1 : 0;
    } else if (follows_value) {
      fail(HXR_ERROR_INVALID, "the data list lacks a comma between two elements");
    } else if (letter == '[') {
      require(++depth <= HXR_MAX_RANK, "the data list is nested too deeply; the limit is ",
              HXR_MAX_RANK, " levels");
    } else {
      at = std::find_if(at, list.end(),
                        [](char next) { return next == ',' || next == ']' || is_blank(next); });
      visit(std::string_view(start, at));
    }
    last = letter;
  }
  require(depth == 0 && last != ',', "the data list ends too soon");
}

template <class T>
std::errc parse_whole_token(std::string_view token, T& value) {
  const auto [end, failure] = std::from_chars(token.begin(), token.end(), value);
  return end == token.end() ? failure : std::errc::invalid_argument;
}

/// Whether `token` is a T. The grammar of `from_chars` has NaN, Inf and Infinity.
template <class T>
bool parse_element(std::string_view token, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    value = token == "true";
    return value || token == "false";
  } else if constexpr (std::is_floating_point_v<T>) {
    const std::errc failure = parse_whole_token(token, value);
    if (failure == std::errc::result_out_of_range) {  // The nearest is a zero or an infinity.
      const double wide = std::strtod(std::string(token).c_str(), nullptr);
      value = std::copysign(std::abs(wide) < 1 ? 0 : std::numeric_limits<T>::infinity(), wide);
    }
    return failure != std::errc::invalid_argument;
  } else {
    return parse_whole_token(token == "-0" ? "0" : token, value) == std::errc();
  }
}

}  // namespace

double shortest(float value) {
  std::array<char, 32> digits{};
  double wide = value;
  std::from_chars(digits.begin(), std::to_chars(digits.begin(), digits.end(), value).ptr, wide);
  // A reader rounds twice, to a double and then to a float, which spoils 7.038531e-26.
  return static_cast<float>(wide) == value ? wide : value;
}

void write_float(double value, const TextSink& sink) {
  if (!std::isfinite(value)) {
    sink(std::isnan(value) ? "NaN" : (value > 0 ? "Infinity" : "-Infinity"));
    return;
  }
  const bool is_fixed = value == 0 || (std::abs(value) >= 1e-4 && std::abs(value) < 1e15);
  std::array<char, 32> digits{};
  const auto format = is_fixed ? std::chars_format::fixed : std::chars_format::scientific;
  sink({digits.data(), std::to_chars(digits.begin(), digits.end(), value, format).ptr});
  if (is_fixed && value == std::trunc(value)) {
    sink(".0");
  }
}

Json elements_to_json(const TensorView& tensor) {
  Json::array_t list;
  list.reserve(tensor.size());
  for_each_element(tensor, [&](auto element) { list.emplace_back(element); });
  return list;
}

void write_elements(const TensorView& tensor, const TextSink& sink) {
  sink("[");
  bool is_first = true;
  for_each_element(tensor, [&]<class T>(T element) {
    if (!std::exchange(is_first, false)) {
      sink(",");
    }
    if constexpr (std::is_same_v<T, bool>) {
      sink(element ? "true" : "false");
    } else if constexpr (std::is_integral_v<T>) {
      sink(std::to_string(element));
    } else {
      write_float(element, sink);
    }
  });
  sink("]");
}

void check_element_count(std::string_view list, const Shape& shape) {
  int64_t count = 0;
  for_each_token(list, [&](std::string_view) { ++count; });
  require(count == count_elements(shape), "the data list has ", count, " elements, but the shape ",
          shape, " takes ", count_elements(shape));
}

void read_elements(std::string_view list, const TensorView& tensor) {
  size_t index = 0;
  const auto parse = [&]<class T>(std::string_view token, T value) {
    if (!parse_element(token, value)) {
      fail(HXR_ERROR_INVALID, "element ", index, " is no ", name_of(tensor.dtype));
    }
    return value;
  };
  if (is_float16(tensor.dtype)) {
    const std::span<uint16_t> bits = bits_of(tensor);
    for_each_token(list, [&](std::string_view token) {
      bits[index] = encode_float16(tensor.dtype, parse(token, 0.0));
      ++index;
    });
    return;
  }
  visit_dtype(tensor.dtype, [&]<class T>(T zero) {
    const std::span<T> elements = tensor.elements<T>();
    for_each_token(list, [&](std::string_view token) {
      elements[index] = parse(token, zero);
      ++index;
    });
  });
}

}  // namespace hexrun
