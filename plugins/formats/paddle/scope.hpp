// Turns one block's operators into nodes. A program may write a name many times, so each write is a
// new value, and each read takes the latest.
#pragma once

#include "nesting.hpp"

namespace hexrun::paddle {

/// What a variable holds: a tensor, and its packed offsets if it can have any.
struct Binding {
  sdk::Value tensor;
  sdk::Value lod;
};

class Scope {
 public:
  Scope(const Program& program, const Nesting& nesting, sdk::Builder builder)
      : Scope(program, nesting, 0, builder, nullptr) {}

  void bind(const std::string& name, Binding binding) { bindings_[name] = binding; }

  /// Throws if nothing has written the variable.
  Binding read(const std::string& name) const;

  const Variable& variable(const std::string& name) const;

  /// Returns what each `fetch` reads, at its place in the block. The `feed`s are the caller's.
  std::map<const Operator*, sdk::Value> add_operators();

 private:
  Scope(const Program& program, const Nesting& nesting, size_t block, sdk::Builder builder,
        const Scope* outer);

  // In scope.cpp.
  const Variable* find_variable(const std::string& name) const;
  std::optional<Binding> find(const std::string& name) const;
  sdk::Value lod_or_none(const Binding& binding) const;
  void add_operator(const Operator& op, const std::string& name);
  void add_ordinary(const Operator& op, const std::string& name);
  sdk::Attributes attributes_of(const Operator& op) const;
  void add_move(const Operator& op);

  // In control_flow.cpp.
  Names results_of(const Operator& op) const;
  sdk::Values values_of(const Names& names) const;
  void add_control(const sdk::NodeSpec& spec, const Names& names);
  const hxr_graph* add_body(std::optional<size_t> block, const Names& carried,
                            const Names& results) const;
  void add_while(const Operator& op, const std::string& name);
  void add_conditional(const Operator& op, const std::string& name);
  void add_select(const Operator& op, const std::string& name);
  void add_inline(const Operator& op);

  const Program& program_;
  const Nesting& nesting_;
  size_t block_;
  sdk::Builder builder_;
  const Scope* outer_;
  std::map<std::string, Binding, std::less<>> bindings_;
};

}  // namespace hexrun::paddle
