// Waivers: deviations that a vendor knows of and declares. A file of them is a JSON list, such as
//
//   [{"cases": "relu-*", "without": ["nan"], "reason": "ReLU turns NaN into 0"}]
//
// With "without", a case is waived only if it passes once those values are left out, so the waiver
// hides no other fault. A crash or a hang is never waived.
#pragma once

#include "conform/case_builder.hpp"
#include "lib/text/json.hpp"

namespace hexrun::cli::conform {

struct Waiver {
  bool covers(const std::string& name) const;

  std::string cases;                 ///< A pattern of names.
  std::optional<Omissions> without;  ///< With none, any wrong answer is waived.
  std::string reason;
  Json given;
};

/// Throws HXR_ERROR_USAGE, and names the entry that is wrong.
std::vector<Waiver> read_waivers(const std::string& file);

}  // namespace hexrun::cli::conform
