// The names of a model's classes: labels, or the dictionary of a text recogniser. They come from a
// list in the deployment, or from a UTF-8 file that has an entry on each line.
#pragma once

#include "lib/text/json.hpp"

namespace hexrun::deploy {

class Vocabulary {
 public:
  /// `source` is a list, a path, or null for none. `role` is for messages, as in "the labels".
  Vocabulary(const Json& source, const std::string& role);

  bool empty() const { return entries_.empty(); }

  /// Returns null if the vocabulary is empty.
  Json at(int64_t index) const;

  /// Throws unless there is an entry for each class, but for the `unlisted` ones, which `why`
  /// names.
  void require_classes(int64_t classes, int64_t unlisted = 0, std::string_view why = "") const;

 private:
  std::string error_context_;
  std::vector<std::string> entries_;
};

}  // namespace hexrun::deploy
