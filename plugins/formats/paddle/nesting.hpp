// How a program's blocks lie within each other, and which variables cross their borders.
#pragma once

#include <set>

#include "program.hpp"

namespace hexrun::paddle {

class Nesting {
 public:
  /// Throws unless the blocks form a tree: one that two operators shared would be read once for
  /// each way that leads to it.
  explicit Nesting(const Program& program);

  /// The outer variables that the operator's bodies, or those within them, write.
  const std::set<std::string>& writes(const Operator& op) const { return owners_.at(&op).writes; }

  bool is_read_outside(const std::string& name, const Operator& op) const;

 private:
  /// A range of positions in the order in which the blocks are visited. The blocks within one
  /// operator are contiguous in that order.
  struct Range {
    size_t first;
    size_t last;
  };

  struct Owner {
    Range blocks;
    std::set<std::string> writes;
  };

  /// Returns the outer variables that the block writes.
  std::set<std::string> visit(const Program& program, size_t block, size_t depth);

  std::set<size_t> visited_;
  std::map<const Operator*, Owner> owners_;
  std::map<std::string_view, Range> readers_;
};

}  // namespace hexrun::paddle
