#include "tensors/array.hpp"

#include <cmath>
#include <random>

#include "hexrun/base/halves.hpp"
#include "text/parsing.hpp"

namespace hexrun {
namespace {

bool is_half(hxr_dtype dtype) { return dtype == HXR_F16 || dtype == HXR_BF16; }

template <class T>
T narrow(double value) {
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    const double whole = std::max<double>(std::round(value), Limits::min());
    return whole < static_cast<double>(Limits::max()) ? static_cast<T>(whole) : Limits::max();
  }
  return static_cast<T>(value);
}

template <class T>
T parse_element(std::string_view given) {
  if constexpr (std::is_same_v<T, bool>) {
    const std::string_view word = trim(given);
    usage_if(word != "0" && word != "1" && word != "false" && word != "true", "'", word,
             "' is not a boolean");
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
  if (!is_half(tensor.dtype)) {
    return tensor.to_vector<double>();
  }
  std::vector<double> values;
  for (const uint16_t bits :
       TensorView(HXR_U16, tensor.shape(), tensor.data).elements<uint16_t>()) {
    values.push_back(base::HalfFormat(tensor.dtype).decode(bits));
  }
  return values;
}

Array from_doubles(hxr_dtype dtype, Shape shape, std::span<const double> values) {
  Array array(dtype, std::move(shape));
  if (is_half(dtype)) {
    std::ranges::transform(values, reinterpret_cast<uint16_t*>(array.bytes.data()),
                           [&](double value) { return base::HalfFormat(dtype).encode(value); });
  } else {
    visit_dtype(dtype, [&]<class T>(T) {
      std::ranges::transform(values, array.view().elements<T>().begin(), narrow<T>);
    });
  }
  return array;
}

bool is_literal(std::string_view given) { return literal_dtype(given) != nullptr; }

Array parse_literal(std::string_view given) {
  const auto dtype = static_cast<hxr_dtype>(literal_dtype(given) - kDTypes.data());
  const size_t colon = given.find(':');
  const auto extents = split(given.substr(0, colon), 'x');
  Shape shape(extents.size() - 1);
  std::transform(extents.begin(), extents.end() - 1, shape.begin(), parse_number<uint32_t>);

  auto words = split(given.substr(colon + 1), ',');
  const int64_t count = count_elements(shape);
  usage_if(words.size() != 1 && std::ssize(words) != count, "it has ", words.size(),
           " values, but the shape ", shape, " takes ", count);
  Array array(is_half(dtype) ? HXR_F64 : dtype, shape);
  visit_dtype(array.dtype, [&]<class T>(T) {
    const auto elements = array.view().elements<T>();
    for (size_t i = 0; i < elements.size(); ++i) {
      elements[i] = parse_element<T>(words[i % words.size()]);
    }
  });
  return is_half(dtype) ? from_doubles(dtype, shape, to_doubles(array.view())) : array;
}

Array seeded(hxr_dtype dtype, Shape shape, uint64_t seed) {
  // The engine's sequence is fixed by the standard, and a distribution's is not.
  std::mt19937_64 engine(seed);
  std::vector<double> values(count_elements(shape));
  for (double& value : values) {
    const auto unit = static_cast<double>(engine() >> 11) * 0x1p-53;
    value = is_float(dtype) ? 2 * unit - 1 : unit;
  }
  return from_doubles(dtype, std::move(shape), values);
}

}  // namespace hexrun
