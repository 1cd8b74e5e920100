// What a generator writes: a small graph of `base` operators, with one set of inputs.
//
// A generator is called once for each variant of a case. It must make the same graph each time, so
// `pick`, `one_of` and `chance` repeat their answers, while `extent` and the inputs' values differ.
#pragma once

#include <random>

#include "onnx_writer.hpp"

namespace hexrun::cli::conform {

/// What a tensor is filled with.
struct Fill {
  hxr_dtype dtype = HXR_F32;
  double least = -1;
  double greatest = 1;
  bool has_edges = false;  ///< Some are zeros, halves, huge, infinite or NaN.
};

inline constexpr Fill kBooleans{HXR_BOOL, 0, 1};
inline constexpr Fill kPositive{HXR_F32, 0.25, 2};

class Draft {
 public:
  using Node = Sketch::Node;
  using Tensor = Sketch::Tensor;

  static constexpr int kVariants = 4;

  Draft(uint64_t seed, int variant);

  /// It alone may have empty tensors, and inputs that `ref` refuses.
  bool is_last_variant() const { return is_last_; }

  int64_t pick(int64_t least, int64_t greatest);
  bool chance(double probability) { return static_cast<double>(pick(0, 999)) < 1000 * probability; }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[pick(0, std::ssize(choices) - 1)];
  }

  /// A count of channels: below, at or above the sizes that kernels are tiled by.
  int64_t channels(int64_t most);

  /// In most cases it changes with the variant. In the last variant it may be 0.
  int64_t extent(int64_t least, int64_t greatest);

  /// Of rank up to 6, and a few thousand elements at most.
  Shape shape(int64_t least_rank = 0);

  /// One that broadcasts to `shape`.
  Shape narrowed(Shape shape);

  Shape permutation(int64_t rank);
  Shape some_axes(int64_t rank);

  Name input(const Shape& shape, const Fill& fill = {});

  /// An input that may be seen through a transpose or a slice, as strided backends meet them.
  Name awkward(const Shape& shape, const Fill& fill = {});

  /// A constant or an input. Unless extents change, `operand` is the same.
  Name weights(const Shape& shape, const Fill& fill = {});
  Name operand(const Shape& shape, const Fill& fill = {});

  Name constant(const Shape& shape, const Fill& fill = {});
  Name scalar(double value, hxr_dtype dtype = HXR_F32) {
    return constant({}, {dtype, value, value});
  }

  /// A list of i64, which is fed if it depends on extents that change.
  Name ints(const Shape& list, bool of_extents = false);

  Name op(const std::string& kind, Names operands, std::vector<Attribute> attributes = {});
  Names several(size_t count, const std::string& kind, Names operands,
                std::vector<Attribute> attributes);

  /// Elementwise work that a backend may fuse, on a tensor whose shape ends with `tail`.
  Name epilogue(Name x, const Shape& tail);

  void output(const Name& name) { outputs.push_back(name); }

  std::vector<Node> nodes;
  std::vector<Tensor> inputs;
  std::vector<Tensor> constants;
  Names outputs;

  /// Terms of about 1 can cancel, and leave their rounding in a small output. So errors are judged
  /// against this size at least. A case of one function, where nothing cancels, sets it to 0.
  double least_size = 0.05;

 private:
  Name add(std::vector<Tensor>& list, Array array);
  Array filled(const Shape& shape, const Fill& fill);

  std::mt19937_64 structure_;
  std::mt19937_64 values_;
  bool extents_change_;
  bool is_last_;
};

}  // namespace hexrun::cli::conform
