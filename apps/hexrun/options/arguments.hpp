// A command's options as they were typed, with each value checked by its row of the table.
#pragma once

#include <optional>

#include "hexrun/error.hpp"
#include "options/table.hpp"

namespace hexrun::cli {

/// The name of an option in the table. A name that has no row does not compile.
struct Flag {
  consteval Flag(const char* flag) : name(flag) {
    if (!is_in_table(name)) {
      throw std::logic_error("options/table.hpp has no such flag");
    }
  }

  static consteval bool is_in_table(std::string_view flag) {
    return std::ranges::any_of(kOptionTable, [&](const OptionSection& section) {
      return std::ranges::count(section.options, flag, &Option::flag) > 0;
    });
  }

  std::string_view name;
};

class Arguments {
 public:
  struct Given {
    const Option* option;
    Json value;                      ///< A list, if the option is repeatable.
    std::vector<std::string> words;  ///< What gives the option on a command line.
  };

  /// `command` is one command's bit, and `words` follow its name. Throws HXR_ERROR_USAGE for a bad
  /// value, or for an option that the command does not take.
  Arguments(CommandSet command, std::string_view command_name,
            const std::vector<std::string>& words);

  bool command_is(CommandSet commands) const { return (command_ & commands) != 0; }

  /// The options that were typed, in the table's order.
  const std::vector<Given>& given() const { return given_; }

  /// The flags, such as "--mean", of the typed options whose deployment key starts with `prefix`.
  std::vector<std::string> flags_with_key(std::string_view prefix) const;

  /// Whether the option was typed.
  bool has(Flag flag) const { return typed(flag) != nullptr; }

  /// The value that was typed, or else the row's default, which there must be.
  template <class T>
  T get(Flag flag) const {
    return value_or_default(flag).get<T>();
  }

  /// The value that was typed, if there is one.
  template <class T = std::string>
  std::optional<T> find(Flag flag) const {
    return has(flag) ? std::optional(get<T>(flag)) : std::nullopt;
  }

  /// The values of a repeatable option, which may be none.
  std::vector<std::string> list(Flag flag) const;

 private:
  const Given* typed(Flag flag) const;
  Json value_or_default(Flag flag) const;

  CommandSet command_;
  std::vector<Given> given_;
};

/// The part of a command's help that lists its options.
std::string describe_options(CommandSet command);

}  // namespace hexrun::cli
