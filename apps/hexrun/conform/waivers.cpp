#include "conform/waivers.hpp"

#include <fnmatch.h>

#include "lib/deployment/document.hpp"
#include "lib/io/files.hpp"
#include "lib/text/names.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun::cli::conform {
namespace {

Omissions omissions_of(const Json& names) {
  usage_if(!names.is_array() || names.empty(), "'without' must be a list that is not empty");
  Omissions omissions;
  for (const Json& name : names) {
    const std::array flags{&omissions.nan, &omissions.infinity, &omissions.empty};
    *flags.at(find_name(name.is_string() ? name.get<std::string>() : name.dump(),
                        {"nan", "infinity", "empty"}, HXR_ERROR_USAGE, "'without' has no choice")) =
        true;
  }
  return omissions;
}

Waiver waiver_of(const Json& entry) {
  usage_if(!entry.is_object(), "it must be an object");
  for (const auto& [key, value] : entry.items()) {
    find_name(key, {"cases", "without", "reason"}, HXR_ERROR_USAGE, "a waiver has no key");
  }
  const auto words = [&](const char* key) -> std::string {
    const Json value = entry.value(key, Json());
    usage_if(!value.is_string() || value == "", "it needs '", key, "', which is a text");
    return value;
  };
  return {words("cases"),
          entry.contains("without") ? std::optional(omissions_of(entry["without"])) : std::nullopt,
          words("reason"), entry};
}

}  // namespace

bool Waiver::covers(const std::string& name) const {
  return fnmatch(cases.c_str(), name.c_str(), 0) == 0;
}

std::vector<Waiver> read_waivers(const std::string& file) {
  const auto read = [&] {
    const Json document = deploy::parse_user_json(read_file(file));
    usage_if(!document.is_array(), "the file must hold a list");
    std::vector<Waiver> waivers;
    for (const Json& entry : document) {
      waivers.push_back(
          in_context([&] { return waiver_of(entry); }, "waiver ", waivers.size() + 1));
    }
    return waivers;
  };
  return in_context(read, "--waivers '", file, "'");
}

}  // namespace hexrun::cli::conform
