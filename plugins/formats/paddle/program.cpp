#include "program.hpp"

namespace hexrun::paddle {

const std::string& Operator::argument(const Slots& slots, std::string_view slot) const {
  const auto found = slots.find(slot);
  require(found != slots.end() && !found->second.empty(), "a '", type, "' operator has no '", slot,
          "'");
  return found->second[0];
}

std::optional<int64_t> Operator::integer(std::string_view name) const {
  const auto found = attributes.find(name);
  const Shape* list = found != attributes.end() ? std::get_if<Shape>(&found->second) : nullptr;
  return list != nullptr && list->size() == 1 ? std::optional(list->front()) : std::nullopt;
}

Variable make_variable(int64_t kind_code, int64_t type_code, Shape shape, bool persistable) {
  static const std::map<int64_t, VariableKind> kinds{{7, VariableKind::kTensor},
                                                     {13, VariableKind::kArray},
                                                     {9, VariableKind::kPort},
                                                     {10, VariableKind::kPort},
                                                     {17, VariableKind::kPort}};
  std::ranges::replace_if(
      shape, [](int64_t extent) { return extent < 0; }, HXR_UNKNOWN);
  return {kinds.contains(kind_code) ? kinds.at(kind_code) : VariableKind::kOther, type_code,
          std::move(shape), persistable};
}

}  // namespace hexrun::paddle
