// Changes an input so that its structure mostly survives, and the change reaches what lies behind
// the parser.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <random>
#include <string>

namespace hexrun::fuzz {

inline constexpr std::array<int64_t, 24> kOddIntegers{-1,
                                                      -2,
                                                      -3,
                                                      -5,
                                                      0,
                                                      1,
                                                      2,
                                                      3,
                                                      7,
                                                      13,
                                                      64,
                                                      255,
                                                      1000,
                                                      65536,
                                                      1 << 20,
                                                      1 << 28,
                                                      INT32_MAX,
                                                      INT32_MIN,
                                                      int64_t{1} << 32,
                                                      int64_t{1} << 47,
                                                      int64_t{1} << 62,
                                                      INT64_MAX,
                                                      INT64_MIN + 1,
                                                      INT64_MIN};

inline constexpr std::array<double, 12> kOddReals{0,   -0.0, 0.5,   -1,       1e-3,      1e-40,
                                                  1e4, 1e10, -3e38, INFINITY, -INFINITY, NAN};

class Mutator {
 public:
  /// `blindly` changes bytes that have no structure that is known here.
  Mutator(uint64_t seed, std::function<void(std::string&)> blindly)
      : random_(seed), blindly_(std::move(blindly)) {}

  /// Descends through protobuf messages and JSON, and changes one thing.
  void mutate(std::string& bytes, int depth = 0);

 private:
  size_t below(size_t count) { return random_() % count; }
  auto& among(auto& list) { return list[below(std::size(list))]; }

  bool mutate_message(std::string& bytes, int depth);
  bool mutate_json(std::string& bytes);
  void plant_number(std::string& bytes);

  std::mt19937_64 random_;
  std::function<void(std::string&)> blindly_;
};

}  // namespace hexrun::fuzz
