#include "lib/tensors/array.hpp"

#include <cmath>
#include <random>

#include "hexrun/limits.hpp"
#include "internal/float16.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun {
namespace {

/// A few letters can ask for a vast array, which a session would refuse only once it is filled.
Array zeros_within_limit(hxr_dtype dtype, Shape shape) {
  require(count_bytes(dtype, shape) <= kMaxTensorBytes, "a tensor of ", TensorView(dtype, shape),
          " takes more than ", kMaxTensorBytes >> 30, " GiB, which is the limit");
  return {dtype, std::move(shape)};
}

template <class T>
T saturating_cast(double value) {
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    const double whole = std::max<double>(std::round(value), Limits::min());
    return whole < static_cast<double>(Limits::max()) ? static_cast<T>(whole) : Limits::max();
  }
  return static_cast<T>(value);
}

/// `value_at` is called for each element's index in turn, and gives a double.
template <class ValueAt>
Array generated(hxr_dtype dtype, Shape shape, const ValueAt& value_at) {
  Array array = zeros_within_limit(dtype, std::move(shape));
  if (is_float16(dtype)) {
    auto* bits = reinterpret_cast<uint16_t*>(array.bytes.data());
    for (size_t i = 0; i < array.bytes.size() / sizeof *bits; ++i) {
      bits[i] = encode_float16(dtype, value_at(i));
    }
  } else {
    visit_dtype(dtype, [&]<class T>(T) {
      for (size_t i = 0; auto& element : array.view().elements<T>()) {
        element = saturating_cast<T>(value_at(i++));
      }
    });
  }
  return array;
}

template <class T>
T parse_literal_element(std::string_view given) {
  if constexpr (std::is_same_v<T, bool>) {
    const std::string_view word = trim(given);
    usage_if(word != "0" && word != "1" && word != "false" && word != "true", "'", word,
             "' is not a boolean; use 0, 1, false or true");
    return word == "1" || word == "true";
  } else {
    return parse_number<T>(given);
  }
}

const DTypeInfo* literal_dtype(std::string_view given) {
  const std::string_view head = given.substr(0, given.find(':'));
  const std::string_view name = head.substr(head.rfind('x') + 1);
  const auto* found = std::ranges::find(kDTypes.begin() + 1, kDTypes.end(), name, &DTypeInfo::name);
  return head.size() < given.size() && found != kDTypes.end() ? found : nullptr;
}

}  // namespace

std::vector<double> to_doubles(const TensorView& tensor) {
  if (!is_float16(tensor.dtype)) {
    return tensor.to_vector<double>();
  }
  std::vector<double> values;
  for (const uint16_t bits :
       TensorView(HXR_U16, tensor.shape(), tensor.data).elements<uint16_t>()) {
    values.push_back(decode_float16(tensor.dtype, bits));
  }
  return values;
}

Array from_doubles(hxr_dtype dtype, Shape shape, std::span<const double> values) {
  return generated(dtype, std::move(shape), [&](size_t i) { return values[i]; });
}

Array ones(hxr_dtype dtype, Shape shape) {
  return generated(dtype, std::move(shape), [](size_t) { return 1.0; });
}

bool is_literal(std::string_view given) { return literal_dtype(given) != nullptr; }

Array parse_literal(std::string_view given) {
  const auto dtype = static_cast<hxr_dtype>(literal_dtype(given) - kDTypes.data());
  const size_t colon = given.find(':');
  const auto extents = split(given.substr(0, colon), 'x');
  Shape shape(extents.size() - 1);
  std::transform(extents.begin(), extents.end() - 1, shape.begin(), parse_number<uint32_t>);

  const auto words = split(given.substr(colon + 1), ',');
  const int64_t count = count_elements(shape);
  usage_if(words.size() != 1 && std::ssize(words) != count, "the list has ", words.size(),
           " values, but the shape ", shape, " takes ", count, ", or one to repeat");
  const auto word_at = [&](size_t i) { return words[i % words.size()]; };
  if (is_float16(dtype)) {
    return generated(dtype, shape, [&](size_t i) { return parse_number<double>(word_at(i)); });
  }
  Array array = zeros_within_limit(dtype, shape);
  visit_dtype(dtype, [&]<class T>(T) {
    for (size_t i = 0; auto& element : array.view().elements<T>()) {
      element = parse_literal_element<T>(word_at(i++));
    }
  });
  return array;
}

Array seeded(hxr_dtype dtype, Shape shape, uint64_t seed) {
  // The engine's sequence is fixed by the standard, and a distribution's is not.
  std::mt19937_64 engine(seed);
  return generated(dtype, std::move(shape), [&](size_t) {
    const auto unit = static_cast<double>(engine() >> 11) * 0x1p-53;
    return is_float(dtype) ? 2 * unit - 1 : unit;
  });
}

}  // namespace hexrun
