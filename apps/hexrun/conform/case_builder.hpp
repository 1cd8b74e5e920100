// Builds one variant of a conformance case: a small random graph, with one set of inputs.
//
// A generator is called once for each variant of a case. It must make the same graph each time, so
// `pick`, `one_of` and `chance` repeat their answers, while `extent` and the inputs' values differ.
#pragma once

#include <random>

#include "hexrun/base/activations.hpp"
#include "hexrun/graph_builder.hpp"
#include "lib/tensors/array.hpp"

namespace hexrun::cli::conform {

using Name = std::string;  ///< A tensor's name. An empty one leaves an input out.
using Names = GraphBuilder::Names;

/// The type of a tensor, and the range of its random values.
struct ValueRange {
  hxr_dtype dtype = HXR_F32;
  double least = -1;
  double greatest = 1;
  bool has_special_values = false;  ///< Some are then 0, rounding ties, tiny, infinite or NaN.
};

inline constexpr ValueRange kBooleans{HXR_BOOL, 0, 1};
inline constexpr ValueRange kPositive{HXR_F32, 0.25, 2};

/// What a waiver leaves out of a case. The case is otherwise the same.
struct Omissions {
  bool nan = false;
  bool infinity = false;
  bool empty = false;  ///< Tensors with no elements.
};

class CaseBuilder {
 public:
  struct Tensor {
    Name name;
    Array array;
  };

  static constexpr int kVariants = 4;

  CaseBuilder(uint64_t seed, int variant, Omissions omissions = {});

  /// Only the last variant may have empty tensors, and inputs that `ref` refuses.
  bool is_last_variant() const { return is_last_; }

  int64_t pick(int64_t least, int64_t greatest);
  bool chance(double probability) { return static_cast<double>(pick(0, 999)) < 1000 * probability; }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[pick(0, std::ssize(choices) - 1)];
  }

  /// A count of channels: below, at or above the sizes that kernels are tiled by.
  int64_t channels(int64_t most);

  /// A dynamic extent. In most cases it changes with the variant, and in the last it may be 0.
  int64_t extent(int64_t least, int64_t greatest);

  /// A shape of rank up to 6, and of a few thousand elements at most.
  Shape shape(int64_t least_rank = 0);

  /// A shape that broadcasts to `shape`.
  Shape broadcastable_to(Shape shape);

  Shape permutation(int64_t rank);
  Shape some_axes(int64_t rank);

  Name input(const Shape& shape, const ValueRange& range = {});

  /// An input that may be seen through a transpose or a slice, as strided backends meet them.
  Name strided_input(const Shape& shape, const ValueRange& range = {});

  /// `weights` is mostly a constant, and otherwise an input. `operand` is the same, but is always
  /// an
  /// input in a case whose extents change.
  Name weights(const Shape& shape, const ValueRange& range = {});
  Name operand(const Shape& shape, const ValueRange& range = {});

  Name constant(const Shape& shape, const ValueRange& range = {});
  Name scalar(double value, hxr_dtype dtype = HXR_F32) {
    return constant({}, {dtype, value, value});
  }

  /// A list of i64, which is fed if it depends on extents that change.
  Name ints(const Shape& list, bool of_extents = false);

  Name op(const std::string& kind, Names operands, sdk::Attributes attributes = {});
  Names multi_output_op(size_t count, const std::string& kind, Names operands,
                        sdk::Attributes attributes);

  /// A node of ONNX's op set, for a `base` operator whose operands ONNX's lowering prepares.
  Name onnx_op(const std::string& kind, Names operands, sdk::Attributes attributes);

  /// Applies an activation of the SDK's table to `x`.
  Name activation(const base::ActivationInfo& activation, const Name& x);

  /// Elementwise work that a backend may fuse, on a tensor whose shape ends with `tail`.
  Name epilogue(Name x, const Shape& tail);

  void output(const Name& name) { outputs.push_back(name); }

  /// The graph so far, with these shapes declared for its inputs.
  GraphBuilder graph(std::span<const Shape> input_shapes) const;

  std::vector<GraphBuilder::Node> nodes;
  std::vector<Tensor> inputs;
  std::vector<Tensor> constants;
  Names outputs;

  /// Terms of about 1 can cancel, and leave their rounding in a small output. So errors are judged
  /// against this size at least. A case of one function, where nothing cancels, sets it to 0.
  double min_scale = 0.05;

  /// Whether its integers are rounded reals, of which a few may be off by one.
  bool is_quantized = false;

 private:
  Name add(std::vector<Tensor>& list, Array array);
  Array filled(const Shape& shape, const ValueRange& range);

  std::mt19937_64 structure_;
  std::mt19937_64 values_;
  bool extents_change_;
  bool is_last_;
  Omissions omissions_;
};

}  // namespace hexrun::cli::conform
