#include "fpga/compiler/forms.hpp"

#include "fpga/driver/encoding.hpp"

namespace hexrun::fpga {

using Run = Plan::Run;

void Forms::flip(Place from, Place to, int64_t size) {
  const auto work = [=](const Run& run) {
    std::ranges::transform(std::span(run.at<uint8_t>(from), size), run.at<uint8_t>(to),
                           [](uint8_t byte) { return byte ^ 0x80; });
  };
  plan_.add({.name = "host: change sign", .places = {from, to}, .work = work});
}

Tensor Forms::read(Place place, const TensorView& type) {
  Tensor tensor{.shape = type.copy_shape()};
  if (type.dtype == HXR_F32) {
    tensor.reals = place;
    return tensor;
  }
  tensor.bytes = std::make_shared<Tensor::Bytes>(place);
  if (type.dtype == HXR_U8) {
    tensor.bytes->dense = plan_.add_scratch(type.bytes());
    flip(place, *tensor.bytes->dense, type.size());
  }
  return tensor;
}

void Forms::write(Tensor& tensor, Place place, hxr_dtype dtype) {
  const Place source = dtype == HXR_F32 ? reals(tensor) : dense(tensor);
  if (dtype == HXR_U8) {
    flip(source, place, tensor.size());
    return;
  }
  const auto work = [=, bytes = count_bytes(dtype, tensor.shape)](const Run& run) {
    std::copy_n(run.at<int8_t>(source), bytes, run.at<int8_t>(place));
  };
  plan_.add({.name = "host: copy", .places = {source}, .work = work});
}

Place Forms::reals(Tensor& tensor) {
  if (!tensor.reals) {
    const Place from = dense(tensor);
    const Place to = plan_.add_scratch(count_bytes(HXR_F32, tensor.shape));
    const auto work = [=, size = tensor.size(), meaning = tensor.quantization](const Run& run) {
      std::ranges::transform(std::span(run.at<int8_t>(from), size), run.at<float>(to),
                             [known = *meaning](int8_t byte) { return known.dequantize(byte); });
    };
    plan_.add({.name = "host: dequantize", .places = {from, to}, .work = work});
    tensor.reals = to;
  }
  return *tensor.reals;
}

void Forms::quantize(Tensor& tensor, Place target) {
  const auto chosen =
      std::make_shared<Quantization>(tensor.is_fixed ? *tensor.quantization : Quantization());
  tensor.quantization = chosen;
  const auto work = [=, from = *tensor.reals, size = tensor.size(),
                     measures = !tensor.is_fixed](const Run& run) {
    const std::span values(run.at<const float>(from), size);
    if (measures) {
      *chosen = Quantization::measuring(values);
    }
    std::ranges::transform(values, run.at<int8_t>(target),
                           [known = *chosen](float real) { return known.quantize(real); });
  };
  plan_.add({.name = tensor.is_fixed ? "host: quantize" : "host: measure and quantize",
             .places = {*tensor.reals, target},
             .work = work});
}

Place Forms::dense(Tensor& tensor) {
  if (tensor.bytes && tensor.bytes->dense) {
    return *tensor.bytes->dense;
  }
  const Place target = plan_.add_scratch(tensor.size());
  if (tensor.bytes) {
    const Tensor::Lines source = tensor.bytes->lines.front();
    const auto work = [=](const Run& run) {
      const size_t bytes = source.layout.lines() * kLineBytes;
      lines_to_dense(run.driver.read(run.offset(source.buffer), bytes), source.layout,
                     run.at<int8_t>(target));
    };
    plan_.add({"host: download", {target}, source.buffer, work});
  } else {
    tensor.bytes = std::make_shared<Tensor::Bytes>();
    quantize(tensor, target);
  }
  tensor.bytes->dense = target;
  return target;
}

size_t Forms::lines(Tensor& tensor, Layout layout) {
  if (tensor.bytes) {
    const auto found = std::ranges::find(tensor.bytes->lines, layout, &Tensor::Lines::layout);
    if (found != tensor.bytes->lines.end()) {
      return found->buffer;
    }
  }
  const Place source = dense(tensor);
  const size_t buffer = plan_.add_buffer(layout.lines());
  const auto work = [=](const Run& run) {
    run.driver.write(run.offset(buffer), layout.lines() * kLineBytes,
                     [&](int8_t* to) { dense_to_lines(run.at<int8_t>(source), layout, to); });
  };
  plan_.add({"host: upload", {source}, buffer, work});
  tensor.bytes->lines.push_back({layout, buffer});
  return buffer;
}

size_t Forms::unfolded(Tensor& tensor, Layout layout, const Unfolding& unfolding) {
  const Place source = dense(tensor);
  const size_t buffer = plan_.add_buffer(layout.lines());
  const auto work = [=, meaning = tensor.quantization](const Run& run) {
    run.driver.write(run.offset(buffer), layout.lines() * kLineBytes, [&](int8_t* to) {
      unfolding(run.at<int8_t>(source), static_cast<int8_t>(meaning->zero), to);
    });
  };
  plan_.add({"host: unfold", {source}, buffer, work});
  return buffer;
}

}  // namespace hexrun::fpga
