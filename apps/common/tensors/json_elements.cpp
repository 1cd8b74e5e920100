#include "tensors/json_elements.hpp"

#include <charconv>
#include <utility>

namespace hexrun {
namespace {

void collect(const Json& value, int depth, std::vector<const Json*>& leaves) {
  if (!value.is_array()) {
    leaves.push_back(&value);
    return;
  }
  require(depth < HXR_MAX_RANK, "its data are nested too deeply");
  for (const Json& item : value) {
    collect(item, depth + 1, leaves);
  }
}

template <class T>
bool fits(const Json& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value.is_boolean();
  } else if constexpr (std::is_floating_point_v<T>) {
    return value.is_number();
  } else {
    return value.is_number_unsigned()
               ? std::in_range<T>(value.get<uint64_t>())
               : value.is_number_integer() && std::in_range<T>(value.get<int64_t>());
  }
}

}  // namespace

double shortest(float value) {
  std::array<char, 32> digits{};
  double wide = value;
  std::from_chars(digits.begin(), std::to_chars(digits.begin(), digits.end(), value).ptr, wide);
  return wide;
}

Json elements_to_json(const TensorView& tensor) {
  if (is_float(tensor.dtype)) {
    std::vector<double> values = to_doubles(tensor);
    if (tensor.dtype == HXR_F32) {
      std::ranges::transform(values, values.begin(), shortest);
    }
    return values;
  }
  return visit_dtype(tensor.dtype, [&]<class T>(T) -> Json {
    const auto elements = tensor.elements<const T>();
    return Json::array_t(elements.begin(), elements.end());
  });
}

std::vector<const Json*> leaves_of(const Json& list) {
  std::vector<const Json*> leaves;
  collect(list, 0, leaves);
  return leaves;
}

Array elements_from_json(const Json& list, hxr_dtype dtype, const Shape& shape) {
  const std::vector<const Json*> leaves = leaves_of(list);
  require(std::ssize(leaves) == count_elements(shape), "it has ", leaves.size(),
          " elements, but the shape ", shape, " takes ", count_elements(shape));
  Array array(is_half(dtype) ? HXR_F64 : dtype, shape);
  visit_dtype(array.dtype, [&]<class T>(T) {
    const auto elements = array.view().elements<T>();
    for (size_t i = 0; i < leaves.size(); ++i) {
      require(fits<T>(*leaves[i]), "its element ", i, " is no ", name_of(dtype));
      elements[i] = leaves[i]->get<T>();
    }
  });
  return is_half(dtype) ? from_doubles(dtype, shape, to_doubles(array.view())) : array;
}

}  // namespace hexrun
