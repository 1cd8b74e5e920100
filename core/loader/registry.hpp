// Finds the plugins, and indexes what they offer. It is immutable once made.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>

#include "loader/plugin.hpp"

namespace hexrun::core {

struct SearchPaths {
  std::vector<std::filesystem::path> files;
  std::vector<std::filesystem::path> folders;
  std::vector<std::string> extras;
  bool only_files = false;
};

class Registry {
 public:
  struct Rejection {
    std::filesystem::path path;
    std::string reason;
  };

  struct Domain {
    int32_t last_version = 0;
    std::vector<hxr_replace> rewrites;
    std::vector<hxr_replace> quantizers;
    std::vector<decltype(hxr_op_set::holds_probabilities)> probability_tests;
    std::vector<decltype(hxr_op_set::treats_samples_apart)> sample_tests;
    std::vector<decltype(hxr_op_set::narrow)> narrowers;

    /// By name, and then by first version.
    std::map<std::string, std::map<int32_t, const hxr_op*>, std::less<>> ops;
  };

  /// `hxr_runtime_options` gives the order of the search.
  explicit Registry(const SearchPaths& configured);

  const std::vector<std::filesystem::path>& searched() const { return searched_; }
  const std::deque<Plugin>& plugins() const { return plugins_; }
  const std::vector<Rejection>& rejections() const { return rejections_; }
  const std::vector<const hxr_format*>& formats() const { return formats_; }
  const std::vector<const hxr_backend*>& backends() const { return backends_; }
  const std::map<std::string, Domain, std::less<>>& domains() const { return domains_; }

  const Plugin& plugin_of(const hxr_backend& backend) const;

  /// Null if there is none, and then `why_undefined` says why.
  const hxr_op* find_op(std::string_view domain, std::string_view name, int32_t version) const;
  std::string why_undefined(std::string_view domain, std::string_view name, int32_t version) const;

 private:
  void search(const std::filesystem::path& folder);
  void add(const std::filesystem::path& file);
  void check_unique(const Plugin& plugin) const;
  void index(const Plugin& plugin);
  void index(const OpSet& set);

  std::vector<std::string> extras_;
  std::vector<std::filesystem::path> searched_;
  std::set<std::filesystem::path> seen_;
  std::deque<Plugin> plugins_;
  std::vector<Rejection> rejections_;
  std::vector<const hxr_format*> formats_;
  std::vector<const hxr_backend*> backends_;
  std::map<std::string, Domain, std::less<>> domains_;
};

}  // namespace hexrun::core
