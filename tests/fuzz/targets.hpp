// What the fuzzers try. Each target takes any bytes, and may refuse them with a hexrun::Error.
#pragma once

#include <filesystem>
#include <random>

#include "hexrun/hexrun.hpp"
#include "lib/tensors/array.hpp"

namespace hexrun::fuzz {

struct Target {
  std::string_view name;
  void (*run)(std::string_view input);
};

/// Also loads the plugins, which libFuzzer must know of before it starts.
const Target& prepare(std::string_view name);

/// Returns whether the input was taken. Aborts if it is refused without a clear reason.
bool attempt(const Target& target, std::string_view input);

void try_model(std::string_view input);
void try_package(std::string_view input);
void try_operator(std::string_view input);
void try_npy(std::string_view input);
void try_deployment(std::string_view input);
void try_request(std::string_view input);
void try_cache(std::string_view input);

const Runtime& runtime();

/// This process's own, and empty at first.
const std::filesystem::path& scratch_folder();

/// Aborts unless it holds.
void expect(bool holds, std::string_view claim);

/// What tensors and time a case may take. Beyond them, it must end with an error.
inline constexpr size_t kMegabytes = 64;
inline uint64_t milliseconds = 100;

struct Feed {
  Array array;
  Shape lod;
};

/// Does all that a user can do with a model. The bits of `way` choose among the options. With
/// `doomed`, there is first a run in which the allocation of that number fails.
void exercise(const Model& model, const std::vector<Feed>& feeds, unsigned way,
              std::optional<int64_t> doomed = {});

/// The fields of a protobuf message that hold bytes, by their numbers. A target whose input has
/// several parts takes them so, because the mutator keeps that form whole.
std::multimap<uint32_t, std::string_view> parts_of(std::string_view input);

}  // namespace hexrun::fuzz
