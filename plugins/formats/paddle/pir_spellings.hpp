// How Paddle 3's operators are spelled in the legacy form, so that both share one lowering.
#pragma once

#include <string_view>

namespace hexrun::paddle {

/// Each list has spaces between its words.
struct Spelling {
  std::string_view name;
  std::string_view legacy;  ///< Empty if it is the same.
  std::string_view inputs = "X";
  std::string_view outputs = "Out";  ///< Later results are never read at inference.
  std::string_view renames;          ///< "new:legacy" for an attribute, or "legacy=1" to add one.
};

/// Null if there is none. An in-place operator is found without its trailing underscore.
const Spelling* find_spelling(std::string_view name);

}  // namespace hexrun::paddle
