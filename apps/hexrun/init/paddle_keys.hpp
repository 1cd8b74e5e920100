// A map in one of Paddle's settings files. It notes which keys were read, so that none is dropped.
#pragma once

#include <yaml-cpp/yaml.h>

#include <map>
#include <set>

#include "hexrun/error.hpp"

namespace hexrun::cli::init {

class PaddleKeys {
 public:
  /// `node` may be null, for a step that has no keys.
  PaddleKeys(std::string name, const YAML::Node& node) : name_(std::move(name)) {
    require(node.IsMap() || node.IsNull(), name_, " must be a map of keys");
    for (const auto& entry : node) {
      const auto key = entry.first.as<std::string>();
      require(values_.emplace(key, entry.second).second, name_, " has '", key, "' twice");
    }
  }

  const std::string& name() const { return name_; }

  /// A null value counts as none.
  bool has(const std::string& key) const {
    return values_.contains(key) && !values_.at(key).IsNull();
  }

  /// Returns a null node if the key is missing.
  YAML::Node node(const std::string& key) {
    read_.insert(key);
    return has(key) ? values_.at(key) : YAML::Node(YAML::NodeType::Null);
  }

  template <class T>
  T get(const std::string& key) {
    require(has(key), name_, " has no '", key, "'");
    try {
      return node(key).as<T>();
    } catch (const YAML::Exception&) {
      refuse(key);
    }
  }

  template <class T>
  T get(const std::string& key, T otherwise) {
    return has(key) ? get<T>(key) : std::move(otherwise);
  }

  /// Reads a list of `count` values, or one value that stands for them all.
  template <class T>
  std::vector<T> repeated(const std::string& key, size_t count) {
    std::vector<T> list =
        node(key).IsSequence() ? get<std::vector<T>>(key) : std::vector{get<T>(key)};
    if (list.size() != 1 && list.size() != count) {
      refuse(key);
    }
    return list.size() == count ? list : std::vector<T>(count, list[0]);
  }

  /// Refuses the key unless it has its usual value, which is the only one that Hexrun implements.
  template <class T>
  void expect(const std::string& key, const T& usual) {
    if (get(key, usual) != usual) {
      refuse(key);
    }
  }

  /// Marks keys that change no answer as read.
  void ignore(std::initializer_list<const char*> keys) { read_.insert(keys.begin(), keys.end()); }

  [[noreturn]] void refuse(const std::string& key) const {
    YAML::Emitter value;
    value << YAML::Flow << values_.at(key);
    const std::string_view shown = value.c_str();
    fail(HXR_ERROR_INVALID, "Hexrun cannot follow '", key, ": ",
         shown.size() <= kLongestShown && shown.find('\n') == shown.npos ? shown : "...", "' in ",
         name_);
  }

  /// Refuses any key that was not read.
  void finish() const {
    for (const auto& [key, value] : values_) {
      if (!read_.contains(key) && has(key)) {
        refuse(key);
      }
    }
  }

  std::vector<std::string> names() const {
    std::vector<std::string> all;
    for (const auto& [key, value] : values_) {
      all.push_back(key);
    }
    return all;
  }

 private:
  static constexpr size_t kLongestShown = 60;

  std::string name_;
  std::map<std::string, YAML::Node> values_;
  std::set<std::string> read_;
};

}  // namespace hexrun::cli::init
