// What the table of options says about each option. `table.hpp` has the rows.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "lib/text/json.hpp"

namespace hexrun::cli {

/// Each command has one bit, so that a row can name a set of commands.
using CommandSet = uint32_t;

inline constexpr CommandSet kRun = 1U << 0;
inline constexpr CommandSet kInspect = 1U << 1;
inline constexpr CommandSet kExplain = 1U << 2;
inline constexpr CommandSet kVerify = 1U << 3;
inline constexpr CommandSet kBench = 1U << 4;
inline constexpr CommandSet kCalibrate = 1U << 5;
inline constexpr CommandSet kConform = 1U << 6;
inline constexpr CommandSet kInit = 1U << 7;
inline constexpr CommandSet kServe = 1U << 8;
inline constexpr CommandSet kDevices = 1U << 9;
inline constexpr CommandSet kPlugins = 1U << 10;
inline constexpr CommandSet kOps = 1U << 11;
inline constexpr CommandSet kTune = 1U << 12;
inline constexpr CommandSet kCompile = 1U << 13;

inline constexpr CommandSet kEveryCommand = ~CommandSet{0};

/// The commands that compile a model of the user's for a device.
inline constexpr CommandSet kCompiling =
    kRun | kExplain | kVerify | kBench | kCalibrate | kServe | kTune | kCompile;

/// The commands that take their model from --model or from a deployment file.
inline constexpr CommandSet kLoading = kCompiling | kInspect;

/// The commands that take a model's inputs on the command line.
inline constexpr CommandSet kFeeding = kLoading & ~(kServe | kCompile);

struct ValueType {
  /// Stands for the value in the help, as "FILE" does. It is empty for a switch.
  std::string_view placeholder;

  /// Turns the text into the value, in the form that the option's deployment key has. It throws
  /// HXR_ERROR_USAGE with what was expected. A switch's is given an empty text.
  Json (*parse)(const std::string& given);
};

/// A key that starts so belongs to each model that the options are for.
inline constexpr std::string_view kModelKey = "models[].";

struct Option {
  std::string_view flag;  ///< Without its two hyphens.
  ValueType type;
  CommandSet commands;

  /// The key that the option sets in the deployment, such as "models[].before.crop". In
  /// "models[].after.*.KEY", the star is any kind of post-processing that has the key. A command
  /// reads an option that has no key from its `Arguments`.
  std::string_view key = {};

  /// As it would be typed. An option that has a key has none: the schema or the API gives that.
  std::string_view default_value = {};

  /// If this is not empty, the value may be left out, and is then this.
  std::string_view implicit_value = {};

  /// The values then form a list. They go before those that the deployment's key has already.
  bool is_repeatable = false;

  /// If the value names a file that is read, this is its role, such as "an input". No output may
  /// replace that file.
  std::string_view reads = {};

  /// Whether the value names a file that is written.
  bool writes = false;

  std::string_view help;
};

/// Options that the help lists under one heading.
struct OptionSection {
  std::string_view title;
  std::span<const Option> options;
};

}  // namespace hexrun::cli
