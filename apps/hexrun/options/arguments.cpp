#include "options/arguments.hpp"

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <boost/program_options/variables_map.hpp>
#include <sstream>

#include "internal/suggestion.hpp"

namespace hexrun::cli {
namespace {

namespace po = boost::program_options;

constexpr unsigned kHelpColumns = 100;

std::vector<const Option*> options_of(CommandSet command,
                                      std::span<const OptionSection> sections = kOptionTable) {
  std::vector<const Option*> options;
  for (const OptionSection& section : sections) {
    for (const Option& option : section.options) {
      if ((option.commands & command) != 0) {
        options.push_back(&option);
      }
    }
  }
  return options;
}

bool is_switch(const Option& option) { return option.type.placeholder.empty(); }

/// Boost only splits the command line and lays out the help, so to Boost every value is text.
const po::value_semantic* boost_syntax_of(const Option& option) {
  const std::string placeholder(option.type.placeholder);
  if (is_switch(option)) {
    return new po::untyped_value(true);
  }
  if (option.is_repeatable) {
    return po::value<std::vector<std::string>>()->value_name(placeholder);
  }
  auto* value = po::value<std::string>()->value_name(placeholder);
  return option.implicit_value.empty() ? value
                                       : value->implicit_value(std::string(option.implicit_value));
}

po::options_description boost_description_of(CommandSet command) {
  po::options_description all(kHelpColumns);
  for (const OptionSection& section : kOptionTable) {
    po::options_description group(std::string(section.title), kHelpColumns);
    for (const Option* option : options_of(command, {&section, 1})) {
      const std::string_view usual = option->default_value;
      const std::string help =
          text(option->help, usual.empty() ? "" : text(" (default: ", usual, ")"));
      group.add_options()(text(option->flag).c_str(), boost_syntax_of(*option), help.c_str());
    }
    if (!group.options().empty()) {
      all.add(group);
    }
  }
  return all;
}

po::variables_map split_command_line(CommandSet command, std::string_view command_name,
                                     const std::vector<std::string>& words) {
  const std::string see_help = text("See 'hexrun ", command_name, " --help'.");
  const po::options_description description = boost_description_of(command);
  // Abbreviations are refused, since a script that used one would break when an option is added.
  const auto style = po::command_line_style::unix_style ^ po::command_line_style::allow_guessing;
  try {
    const auto parsed = po::command_line_parser(words).options(description).style(style).run();
    for (const std::string& stray :
         po::collect_unrecognized(parsed.options, po::include_positional)) {
      fail(HXR_ERROR_USAGE, "'", stray, "' belongs to no option. ", see_help);
    }
    po::variables_map variables;
    po::store(parsed, variables);
    return variables;
  } catch (const po::unknown_option& error) {
    std::vector<std::string> flags;
    for (const Option* option : options_of(command)) {
      flags.push_back(text("--", option->flag));
    }
    const std::string typed = error.get_option_name();
    fail(HXR_ERROR_USAGE, "'hexrun ", command_name, "' has no option '", typed, "'",
         suggestion(typed, flags), " ", see_help);
  } catch (const po::error& error) {
    fail(HXR_ERROR_USAGE, error.what(), ". ", see_help);
  }
}

Arguments::Given parse_option(const Option& option, const po::variable_value& variable) {
  const std::string flag = text("--", option.flag);
  if (is_switch(option)) {
    return {&option, option.type.parse(""), {flag}};
  }
  using Texts = std::vector<std::string>;
  Json values = Json::array();
  Texts words;
  for (const std::string& typed :
       option.is_repeatable ? variable.as<Texts>() : Texts{variable.as<std::string>()}) {
    values.push_back(in_context([&] { return option.type.parse(typed); }, flag, " '", typed, "'"));
    words.insert(words.end(), {flag, typed});
  }
  return {&option, option.is_repeatable ? values : values[0], words};
}

}  // namespace

Arguments::Arguments(CommandSet command, std::string_view command_name,
                     const std::vector<std::string>& words)
    : command_(command) {
  const po::variables_map variables = split_command_line(command, command_name, words);
  for (const Option* option : options_of(command)) {
    if (const auto found = variables.find(text(option->flag)); found != variables.end()) {
      given_.push_back(parse_option(*option, found->second));
    }
  }
}

std::vector<std::string> Arguments::flags_with_key(std::string_view prefix) const {
  std::vector<std::string> flags;
  for (const Given& one : given_) {
    if (one.option->key.starts_with(prefix)) {
      flags.push_back(text("--", one.option->flag));
    }
  }
  return flags;
}

std::vector<std::string> Arguments::list(Flag flag) const {
  return find<std::vector<std::string>>(flag).value_or(std::vector<std::string>());
}

const Arguments::Given* Arguments::typed(Flag flag) const {
  const auto found =
      std::ranges::find(given_, flag.name, [](const Given& one) { return one.option->flag; });
  return found != given_.end() ? &*found : nullptr;
}

Json Arguments::value_or_default(Flag flag) const {
  if (const Given* one = typed(flag)) {
    return one->value;
  }
  const Option* option = find_option(flag.name, command_);
  if (option == nullptr || option->default_value.empty()) {
    fail(HXR_ERROR_INTERNAL, "--", flag.name, " has no default for this command");
  }
  return option->type.parse(std::string(option->default_value));
}

std::string describe_options(CommandSet command) {
  std::ostringstream help;
  help << boost_description_of(command);
  return help.str();
}

}  // namespace hexrun::cli
