#include "ir/attribute.hpp"

#include "base/boundary.hpp"

namespace hexrun::core {
namespace {

template <class Source, class Target>
const Target* copy_list(const void* content, size_t count, std::vector<Target>& list) {
  const auto* first = static_cast<const Source*>(content);
  list.assign(first, first + count);
  return list.data();
}

}  // namespace

Attribute::Attribute(const hxr_attribute& foreign, std::shared_ptr<const Graph> body)
    : hxr_attribute(foreign), name_(or_empty(foreign.name)), body_(std::move(body)) {
  require(!name_.empty(), "an attribute has no name");
  require(count == 0 || data != nullptr, "the attribute '", name_, "' has no data");
  name = name_.c_str();
  data = copy_content(foreign.data);
  lengths = string_lengths_.data();
}

const void* Attribute::copy_strings(const char* const* given) {
  for (size_t i = 0; i < count; ++i) {
    require(given[i] != nullptr, "the attribute '", name_, "' has a null string");
    strings_.emplace_back(given[i], lengths != nullptr ? lengths[i] : std::strlen(given[i]));
  }
  for (const std::string& string : strings_) {
    string_pointers_.push_back(string.c_str());
    string_lengths_.push_back(string.size());
  }
  return string_pointers_.data();
}

const void* Attribute::copy_content(const void* content) {
  switch (kind) {
    case HXR_ATTRIBUTE_INTS:
      return copy_list<int64_t>(content, count, ints_);
    case HXR_ATTRIBUTE_FLOATS:
      return copy_list<double>(content, count, floats_);
    case HXR_ATTRIBUTE_STRINGS:
      return copy_strings(static_cast<const char* const*>(content));
    case HXR_ATTRIBUTE_TENSOR:
      tensor_ = Tensor::borrow(static_cast<const hxr_tensor*>(content));
      require(count == 1 && tensor_.has_elements(), "the attribute '", name_, "' is no tensor");
      tensor_ = tensor_.cloned();
      check_booleans(tensor_);
      return static_cast<const hxr_tensor*>(&tensor_);
    case HXR_ATTRIBUTE_GRAPH:
      require(count == 1 && body_ != nullptr, "the attribute '", name_, "' is no finished body");
      return content;
    default:
      fail(HXR_ERROR_INVALID, "the attribute '", name_, "' has the unknown kind ", kind);
  }
}

}  // namespace hexrun::core
