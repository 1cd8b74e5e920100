// The three representations of a tensor, and the host steps that make each when it is first needed:
//
//                 quantize                      upload
//   f32 on host  ---------->  int8 on host  ------------>  channel-blocked int8 on the device
//                <----------     (dense)    <------------
//                 dequantize                   download
#pragma once

#include "fpga/host_kernels.hpp"
#include "fpga/plan.hpp"

namespace hexrun::fpga {

/// The representations that a value has so far.
struct Tensor {
  struct Blocked {
    BlockedLayout layout;
    size_t buffer;
  };

  /// Tensors that give the same int8 elements another shape or another scale share this.
  struct Int8 {
    std::optional<Place> dense;
    std::vector<Blocked> blocked;
  };

  int64_t size() const { return count_elements(shape); }
  bool is_on_device() const { return int8 && !int8->blocked.empty(); }

  void set_static_quantization(Quantization known) {
    quantization = std::make_shared<Quantization>(known);
    is_static = true;
  }

  Shape shape;
  std::optional<Place> floats;
  std::shared_ptr<Int8> int8;

  /// The scale and the zero point of the int8 elements. Floats that have none are quantised on each
  /// run by their own range: see `Representations::dynamically_quantized`.
  std::shared_ptr<const Quantization> quantization;
  bool is_static = false;  ///< Whether `quantization` is known before the run.

  /// Only a dynamically quantised tensor has this, which holds a quantisation for each sample.
  std::shared_ptr<const base::Table<Quantization>> per_sample;

  /// The last dynamically quantised copy of the floats, which the next reader may share.
  std::shared_ptr<Tensor> dynamic_copy;
};

/// Each method returns one representation, after adding to the plan any steps that make it.
class Representations {
 public:
  explicit Representations(Plan& plan) : plan_(plan) {}

  /// Returns the tensor for a partition's input or constant.
  Tensor read(Place place, const TensorView& type);

  /// Copies the tensor to a partition's output.
  void write(Tensor& tensor, Place place, hxr_dtype dtype);

  Place floats(Tensor& tensor);
  Place dense_int8(Tensor& tensor);

  /// These two return a buffer on the device.
  size_t blocked(Tensor& tensor, BlockedLayout layout);
  size_t blocked_im2col(Tensor& tensor, const Workload& workload, const Im2col& im2col);

  /// Returns the floats as int8, with a scale and a zero point for each of `samples` equal parts,
  /// so that no sample of a batch depends on another.
  Tensor& dynamically_quantized(Tensor& tensor, int64_t samples);

 private:
  /// Converts between uint8 and int8, by adding or subtracting 128.
  void flip_sign_bit(Place from, Place to, int64_t size);

  void quantize(Tensor& tensor, Place target);

  Plan& plan_;
};

}  // namespace hexrun::fpga
