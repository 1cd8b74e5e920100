// Whether a node treats the samples of a batch apart, so that devices may share them.
//
// `hxr_cut` says along which axis each operand is cut. The host has found that the shapes agree, so
// a rule need only exclude what moves elements along that axis or mixes them, as a softmax over it
// would. An operator that has no rule is not cut.
#include "families.hpp"
#include "hexrun/base/resampling.hpp"

namespace hexrun::base {
namespace {

class Cut {
 public:
  Cut(Node node, const hxr_cut& cut)
      : inputs(cut.inputs, node.num_inputs()),
        output(*cut.outputs[0]),
        axes(cut.input_axes, node.num_inputs()),
        output_axis(cut.output_axes[0]) {}

  bool only_cuts(size_t input) const {
    const auto whole = std::ranges::count(axes, HXR_CUT_NONE);
    return axes[input] >= 0 && whole + 1 == std::ssize(axes);
  }

  /// Whether each of the first inputs is whole, or is cut where it broadcasts to the output's cut.
  bool is_aligned(size_t count = SIZE_MAX) const {
    for (size_t i = 0; i < std::min(count, axes.size()); ++i) {
      if (axes[i] != HXR_CUT_NONE &&
          (axes[i] < 0 || inputs[i].rank - axes[i] != output.rank - output_axis)) {
        return false;
      }
    }
    return true;
  }

  /// The place of the first input's cut among `listed`, which may count from the end.
  std::optional<size_t> place_in(Dims listed) const {
    const auto is_cut = [&](int64_t axis) {
      return axis == axes[0] || axis + inputs[0].rank == axes[0];
    };
    const size_t place = std::ranges::find_if(listed, is_cut) - listed.begin();
    return place < listed.size() ? std::optional(place) : std::nullopt;
  }

  /// Whether only the first input is cut, and along none of the axes that the node works on.
  bool avoids(Dims worked) const { return only_cuts(0) && !worked.empty() && !place_in(worked); }

  Inputs inputs;
  TensorView output;
  std::span<const int32_t> axes;
  int32_t output_axis;
};

/// Row-major order keeps a block whole if as many elements lie outside its axis as before.
bool reshapes_apart(const Cut& cut) {
  return cut.axes[0] >= 0 && count_elements(cut.inputs[0].shape().first(cut.axes[0])) ==
                                 count_elements(cut.output.shape().first(cut.output_axis));
}

bool pads_apart(const Cut& cut) {
  if (!cut.only_cuts(0)) {
    return false;
  }
  const Shape pads = cut.inputs.extents(1);
  return pads.at(cut.axes[0]) == 0 && pads.at(cut.axes[0] + pads.size() / 2) == 0;
}

/// The sizes may name the batch, whose extent must then stay.
bool resizes_apart(const Resize& op, const Cut& cut) {
  if (cut.axes[0] != cut.output_axis || op.region() || fit_of(op) != ResizeFit::kStretch ||
      cut.inputs[0].dims[cut.output_axis] != cut.output.dims[cut.output_axis]) {
    return false;
  }
  const std::optional<size_t> place = cut.place_in(op.axes());
  const TensorView target = cut.inputs[op.target()];
  return target.dtype == HXR_I64 || (cut.only_cuts(0) && target.dtype == HXR_F32 &&
                                     (!place || target.elements<const float>()[*place] == 1));
}

bool is_cut_apart(Node node, const Cut& cut) {
  using enum OpKind;
  const OpKind kind = op_kind(node);
  if (kind <= kDequantize || kind == kActivation || kind == kMatMul) {
    return cut.is_aligned();
  }
  if (Reshape::matches(node)) {
    return reshapes_apart(cut);
  }
  if (Reduce::matches(node) || is(node, kLayerNorm, kSlice)) {
    return cut.avoids(node.ints("axes"));
  }
  if (Cumulative::matches(node) || is(node, kSoftmax, kLogSoftmax, kArgMax, kTopK, kSplit)) {
    return cut.avoids(node.ints("axis"));
  }
  switch (kind) {
    case kConv:
    case kConvTranspose:
    case kQuantizedConv:
    case kMaxPool:
    case kAveragePool:
      return cut.only_cuts(0) && cut.axes[0] == 0;
    case kQuantizedMatMul:
    case kBlockMatMul:
      return cut.only_cuts(0) && cut.is_aligned();
    case kAttention:
      return cut.is_aligned() && cut.output_axis < cut.output.rank - 2;
    case kExpand:
      return cut.is_aligned(1);
    case kTranspose:
      return cut.only_cuts(0);
    case kConcat:
    case kGatherElements:
      return std::ranges::count(cut.axes, cut.output_axis) == std::ssize(cut.axes) &&
             !cut.place_in(node.ints("axis"));
    case kGather:
      return cut.only_cuts(1) || cut.avoids(node.ints("axis"));
    case kPad:
      return pads_apart(cut);
    case kResize:
      return resizes_apart(Resize(node), cut);
    default:
      return false;
  }
}

}  // namespace

int32_t treats_samples_apart(const hxr_node* node, const hxr_cut* cut) {
  bool is_apart = false;
  sdk::guard([&] { is_apart = is_cut_apart(node, Cut(node, *cut)); });
  return is_apart ? 1 : 0;
}

}  // namespace hexrun::base
