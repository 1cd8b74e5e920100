#include "text/json_text.hpp"

#include <fmt/format.h>

#include "hexrun/error.hpp"

namespace hexrun::cli {

std::string plain(const Json& value) {
  if (value.is_array()) {
    std::vector<std::string> parts(value.size());
    std::transform(value.begin(), value.end(), parts.begin(), plain);
    return join(parts);
  }
  if (value.is_number_float()) {
    return fmt::format("{:.6g}", value.get<double>());
  }
  if (value.is_null()) {
    return "?";
  }
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string shape_text(const Json& shape) {
  std::string list = shape.is_null() ? "..." : plain(shape);
  std::erase(list, ' ');
  return "[" + list + "]";
}

std::string type_text(const Json& tensor) {
  return plain(tensor["dtype"]) + shape_text(tensor["shape"]);
}

std::string count_text(const Json& count) {
  if (count.is_null() || count < 1000) {
    return plain(count);
  }
  double value = count.get<double>() / 1000;
  std::string_view prefixes = "kMGTPE";
  while (value >= 999.5) {
    value /= 1000;
    prefixes.remove_prefix(1);
  }
  return fmt::format("{:.3g} {}", value, prefixes[0]);
}

}  // namespace hexrun::cli
