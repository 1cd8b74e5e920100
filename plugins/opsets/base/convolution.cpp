// `conv`, `conv_transpose`, and `same_pads`, which computes SAME padding.
//
// The reference kernel is a direct convolution over any number of spatial axes, summed in f64:
//
//   y[n, m, p] = bias[m] + Σ x[n, c, p × stride + k × dilation - pad_begin] × w[m, c, k]
//
// over the channels c of m's group and the kernel offsets k. The transpose scatters where this
// gathers.
#include "checks.hpp"
#include "window_taps.hpp"

namespace hexrun::base {
namespace {

/// Weights are [output channels, input channels of a group, window...], and for the transpose
/// [input channels, output channels of a group, window...].
class ReferenceConvolution {
 public:
  ReferenceConvolution(const Conv& conv, Inputs inputs)
      : transposed_(conv.is_transposed()), groups_(conv.groups()) {
    const RealOperands real = real_operands(conv, inputs);
    x_ = real.x;
    weights_ = real.weights;
    require_kind(x_, Kind::kFloat);
    require_same_dtype(x_, weights_);
    require(spatial_axes(x_).size() == spatial_axes(weights_).size(), "the input ", x_.shape(),
            " and the weights ", weights_.shape(), " must have the same rank");
    require(
        groups_ >= 1 && groups_ <= INT32_MAX &&
            (!is_known(weights_.dims[0]) || weights_.dims[0] % groups_ == 0),
        "the number of groups must be a positive divisor of the first dimension of the weights ",
        weights_.shape(), ", but is ", groups_);
    require(may_equal(x_.dims[1], channels(true)), "the weights need ", channels(true),
            " channels, but the input has the shape ", x_.shape());
    if (inputs.has(conv.bias())) {
      bias_ = inputs[conv.bias()];
      require_same_dtype(x_, bias_);
      require(bias_.rank == 1 && may_equal(bias_.dims[0], channels(false)),
              "the bias must have an entry for each of the ", channels(false),
              " output channels, but is ", bias_);
    }
    window_ = padded_window(conv, spatial_axes(weights_), inputs, conv.pads());
  }

  Type output_type() const {
    Shape shape{x_.dims[0], channels(false)};
    for (size_t axis = 0; axis < window_.size(); ++axis) {
      const int64_t extent = x_.dims[axis + 2];
      shape.push_back(transposed_ ? window_[axis].transposed_extent(extent)
                                  : window_[axis].positions(extent));
    }
    return {x_.dtype, shape};
  }

  /// A transposed convolution counts one MAC for each input and weight, and none for the zeros that
  /// it is often described as inserting.
  Cost cost(const TensorView& output) const {
    const uint64_t each = count_elements(weights_.shape().subspan(1));
    return {each * (transposed_ ? x_.size() : output.size()),
            text(window_remark(window_), "g", groups_, "d",
                 per_axis_remark(window_, &WindowAxis::dilation), bias_.has_rank() ? "Bias" : "")};
  }

  template <class T>
  void run(const TensorView& output) const {
    const Dims from = spatial_axes(x_);
    const Dims to = spatial_axes(output);
    const int64_t area = count_elements(to);
    std::vector<Worker> workers;
    while (workers.size() < sdk::host->num_workers()) {
      workers.push_back({{window_, transposed_ ? from : to, transposed_ ? to : from}});
    }
    sdk::parallel_for(output.dims[0] * output.dims[1], [&](int64_t plane, size_t worker) {
      if (workers[worker].sums.empty()) {
        workers[worker].sums = filled<double>(area);
      }
      sum_plane<T>(plane / output.dims[1], plane % output.dims[1], workers[worker]);
      std::ranges::copy(workers[worker].sums, static_cast<T*>(output.data) + plane * area);
    });
  }

 private:
  struct alignas(64) Worker {
    WindowTaps taps;
    Table<double> sums;
  };

  int64_t channels(bool of_input) const {
    if (of_input == transposed_) {
      return weights_.dims[0];
    }
    return count_elements(std::array{weights_.dims[1], groups_});
  }

  template <class T>
  void sum_plane(int64_t image, int64_t channel, Worker& worker) const {
    const int64_t taps = count_elements(spatial_axes(weights_));
    const int64_t inputs = channels(true) / groups_;
    const int64_t outputs = channels(false) / groups_;
    const int64_t area = count_elements(spatial_axes(x_));
    std::ranges::fill(worker.sums,
                      bias_.has_rank() ? static_cast<const T*>(bias_.data)[channel] : 0);
    for (int64_t i = 0; i < inputs; ++i) {
      const int64_t source = channel / outputs * inputs + i;
      const int64_t filter =
          transposed_ ? source * outputs + channel % outputs : channel * inputs + i;
      const T* in = static_cast<const T*>(x_.data) + (image * x_.dims[1] + source) * area;
      const T* weights = static_cast<const T*>(weights_.data) + filter * taps;
      worker.taps.for_each([=, sums = worker.sums.data(), back = transposed_](
                               int64_t tap, int64_t position, int64_t cell) {
        sums[back ? cell : position] +=
            static_cast<double>(weights[tap]) * in[back ? position : cell];
      });
    }
  }

  bool transposed_;
  int64_t groups_;
  TensorView x_;
  TensorView weights_;
  TensorView bias_;
  Window window_;
};

void run_convolution(Node node, Call call) {
  if (call.output().size() > 0) {
    dispatch<Kind::kFloat>(call.output().dtype, [&]<class T>(T) {
      ReferenceConvolution(Conv(node), call.inputs()).run<T>(call.output());
    });
  }
}

Op convolution(OpKind kind) {
  return {
      .name = op_name(kind),
      .inputs = {3, 4},
      .attributes = "strides dilations groups",
      .flags = HXR_OP_HAS_MACS,
      .shape_inputs = input_mask(2),
      .infer = infer_convolution,
      .cost = convolution_cost,
      .run = run_convolution,
  };
}

Types infer_same_pads(Node node, Inputs inputs) {
  const SamePads op(node);
  const Window window = window_of(node, op.kernel_shape());
  require(window.size() == spatial_axes(inputs[op.x()]).size() && all_known(op.kernel_shape()),
          "the window must have a known size for each spatial axis of ", inputs[op.x()],
          ", but is ", op.kernel_shape());
  return {{HXR_I64, {2 * std::ssize(window)}}};
}

void run_same_pads(Node node, Call call) {
  const SamePads op(node);
  const Window window = window_of(node, op.kernel_shape());
  const auto pads = call.output().elements<int64_t>();
  std::ranges::fill(pads, HXR_UNKNOWN);
  for (size_t i = 0; i < window.size(); ++i) {
    const WindowAxis& axis = window[i];
    const int64_t extent = axis.stride == 1 ? 1 : call.input(op.x()).dims[i + 2];
    if (is_known(extent)) {
      const int64_t reach = (divide_up(extent, axis.stride) - 1) * axis.stride + axis.span();
      const int64_t total = std::max<int64_t>(reach - extent, 0);
      pads[i] = op.odd_first() ? total - total / 2 : total / 2;
      pads[i + window.size()] = total - pads[i];
    }
  }
}

}  // namespace

Types infer_convolution(Node node, Inputs inputs) {
  return {ReferenceConvolution(Conv(node), inputs).output_type()};
}

Cost convolution_cost(Node node, Inputs inputs, const TensorView& output) {
  return ReferenceConvolution(Conv(node), inputs).cost(output);
}

sdk::Attributes convolution_attributes(const Conv& conv) {
  return {{"strides", conv.strides()}, {"dilations", conv.dilations()}, {"groups", conv.groups()}};
}

Ops convolution_ops() {
  return {
      convolution(OpKind::kConv),
      convolution(OpKind::kConvTranspose),
      {.name = op_name(OpKind::kSamePads),
       .attributes = "window strides dilations odd_first",
       .flags = HXR_OP_READS_ONLY_SHAPES,
       .infer = infer_same_pads,
       .run = run_same_pads},
  };
}

}  // namespace hexrun::base
