// The forms that a tensor can take, and the host's steps that make each when it is first wanted:
//
//   reals on the host  <->  dense bytes on the host  <->  lines on the device
#pragma once

#include "fpga/host.hpp"
#include "fpga/plan.hpp"

namespace hexrun::fpga {

struct Tensor {
  struct Lines {
    Layout layout;
    size_t buffer;
  };

  /// Shared by the tensors that give the same bytes another shape or meaning.
  struct Bytes {
    std::optional<Place> dense;
    std::vector<Lines> lines;
  };

  int64_t size() const { return count_elements(shape); }
  bool is_on_device() const { return bytes && !bytes->lines.empty(); }

  Shape shape;
  std::optional<Place> reals;
  std::shared_ptr<Bytes> bytes;

  /// What the bytes mean. Reals that have none are measured on each run: see `Forms::measured`.
  std::shared_ptr<const Quantization> quantization;
  bool is_fixed = false;  ///< The quantisation is known before the run.

  std::shared_ptr<const base::Table<Quantization>> samples;  ///< Only of a measured form.
  std::shared_ptr<Tensor> measured;                          ///< The last such form of these reals.

  void fix(Quantization known) {
    quantization = std::make_shared<Quantization>(known);
    is_fixed = true;
  }
};

class Forms {
 public:
  explicit Forms(Plan& plan) : plan_(plan) {}

  /// A partition's input or constant.
  Tensor read(Place place, const TensorView& type);
  void write(Tensor& tensor, Place place, hxr_dtype dtype);

  Place reals(Tensor& tensor);
  Place dense(Tensor& tensor);
  size_t lines(Tensor& tensor, Layout layout);
  size_t unfolded(Tensor& tensor, const Task& task, const Unfolding& unfolding);

  /// The reals as bytes, with a scale and a zero for each of their equal parts, so that no sample
  /// of a batch depends on another.
  Tensor& measured(Tensor& tensor, int64_t samples);

 private:
  /// Between u8 and i8.
  void flip(Place from, Place to, int64_t size);

  void quantize(Tensor& tensor, Place target);

  Plan& plan_;
};

}  // namespace hexrun::fpga
