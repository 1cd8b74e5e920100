#include "nesting.hpp"

#include "hexrun/limits.hpp"

namespace hexrun::paddle {

Nesting::Nesting(const Program& program) { visit(program, 0, 0); }

std::set<std::string> Nesting::visit(const Program& program, size_t block, size_t depth) {
  check_nesting(depth, "blocks");
  const size_t place = visited_.size();
  require(visited_.insert(block).second, "block ", block,
          " contains itself, or is the body of two operators");
  std::set<std::string> written;
  for (const Operator& op : program.blocks[block].operators) {
    for (const auto& [slot, names] : op.inputs) {
      for (const std::string& name : names) {
        Range& range = readers_.emplace(name, Range{place, place}).first->second;
        range = {std::min(range.first, place), std::max(range.last, place)};
      }
    }
    Owner owner{{visited_.size(), 0}};
    for (const char* attribute : {"sub_block", "else_block"}) {
      if (const std::optional<int64_t> body = op.integer(attribute)) {
        require(*body > 0 && *body < std::ssize(program.blocks), "attribute '", attribute,
                "' of a '", op.type, "' operator must be a block from 1 to ",
                program.blocks.size() - 1, ", but is ", *body);
        owner.writes.merge(visit(program, *body, depth + 1));
      }
    }
    owner.blocks.last = visited_.size() - 1;
    if (owner.blocks.first <= owner.blocks.last) {
      written.insert(owner.writes.begin(), owner.writes.end());
      owners_.emplace(&op, std::move(owner));
      continue;
    }
    for (const auto& [slot, names] : op.outputs) {
      written.insert(names.begin(), names.end());
    }
  }
  std::erase_if(written, [&](const std::string& name) {
    return program.blocks[block].variables.contains(name);
  });
  return written;
}

bool Nesting::is_read_outside(const std::string& name, const Operator& op) const {
  const Range inside = owners_.at(&op).blocks;
  const auto found = readers_.find(name);
  return found != readers_.end() &&
         (found->second.first < inside.first || found->second.last > inside.last);
}

}  // namespace hexrun::paddle
