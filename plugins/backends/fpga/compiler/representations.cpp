#include "fpga/compiler/representations.hpp"

#include "fpga/driver/encoding.hpp"

namespace hexrun::fpga {
namespace {

void quantize_all(std::span<const float> floats, Quantization known, int8_t* to) {
  std::ranges::transform(floats, to, [known](float real) { return known.quantize<int8_t>(real); });
}

}  // namespace

void Representations::flip_sign_bit(Place from, Place to, int64_t size) {
  const auto work = [=](const Plan::RunContext& run) {
    std::ranges::transform(std::span(run.at<uint8_t>(from), size), run.at<uint8_t>(to),
                           [](uint8_t byte) { return byte ^ 0x80; });
  };
  plan_.add({.name = "host: change sign", .places = {from, to}, .work = work});
}

Tensor Representations::read(Place place, const TensorView& type) {
  Tensor tensor{.shape = type.copy_shape()};
  if (type.dtype == HXR_F32) {
    tensor.floats = place;
    return tensor;
  }
  tensor.int8 = std::make_shared<Tensor::Int8>(place);
  if (type.dtype == HXR_U8) {
    tensor.int8->dense = plan_.add_scratch(type.bytes());
    flip_sign_bit(place, *tensor.int8->dense, type.size());
  }
  return tensor;
}

void Representations::write(Tensor& tensor, Place place, hxr_dtype dtype) {
  const Place source = dtype == HXR_F32 ? floats(tensor) : dense_int8(tensor);
  if (dtype == HXR_U8) {
    flip_sign_bit(source, place, tensor.size());
    return;
  }
  const auto work = [=, bytes = count_bytes(dtype, tensor.shape)](const Plan::RunContext& run) {
    std::copy_n(run.at<int8_t>(source), bytes, run.at<int8_t>(place));
  };
  plan_.add({.name = "host: copy", .places = {source}, .work = work});
}

Place Representations::floats(Tensor& tensor) {
  if (!tensor.floats) {
    const Place from = dense_int8(tensor);
    const Place to = plan_.add_scratch(count_bytes(HXR_F32, tensor.shape));
    const auto work = [=, size = tensor.size(),
                       quantization = tensor.quantization](const Plan::RunContext& run) {
      std::ranges::transform(
          std::span(run.at<int8_t>(from), size), run.at<float>(to),
          [known = *quantization](int8_t byte) { return known.dequantize(byte); });
    };
    plan_.add({.name = "host: dequantize", .places = {from, to}, .work = work});
    tensor.floats = to;
  }
  return *tensor.floats;
}

void Representations::quantize(Tensor& tensor, Place target) {
  const auto work = [=, from = *tensor.floats, size = tensor.size(),
                     known = *tensor.quantization](const Plan::RunContext& run) {
    quantize_all({run.at<const float>(from), static_cast<size_t>(size)}, known,
                 run.at<int8_t>(target));
  };
  plan_.add({.name = "host: quantize", .places = {*tensor.floats, target}, .work = work});
}

Tensor& Representations::dynamically_quantized(Tensor& tensor, int64_t samples) {
  samples = std::max<int64_t>(samples, 1);
  if (tensor.dynamic_copy && std::ssize(*tensor.dynamic_copy->per_sample) == samples) {
    return *tensor.dynamic_copy;
  }
  const Place from = *tensor.floats;
  const Place to = plan_.add_scratch(tensor.size());
  const auto chosen = std::make_shared<base::Table<Quantization>>(samples);
  const auto work = [=, each = tensor.size() / samples](const Plan::RunContext& run) {
    for (int64_t sample = 0; sample < samples; ++sample) {
      const std::span values(run.at<const float>(from) + sample * each, each);
      (*chosen)[sample] = measure_quantization(values);
      quantize_all(values, (*chosen)[sample], run.at<int8_t>(to) + sample * each);
    }
  };
  plan_.add({.name = "host: measure and quantize", .places = {from, to}, .work = work});
  tensor.dynamic_copy = std::make_shared<Tensor>(Tensor{
      .shape = tensor.shape, .int8 = std::make_shared<Tensor::Int8>(to), .per_sample = chosen});
  return *tensor.dynamic_copy;
}

Place Representations::dense_int8(Tensor& tensor) {
  if (tensor.int8 && tensor.int8->dense) {
    return *tensor.int8->dense;
  }
  const Place target = plan_.add_scratch(tensor.size());
  if (tensor.int8) {
    const Tensor::Blocked source = tensor.int8->blocked.front();
    const auto work = [=](const Plan::RunContext& run) {
      const size_t bytes = source.layout.lines() * kLineBytes;
      blocked_to_dense(run.driver.read(run.offset(source.buffer), bytes), source.layout,
                       run.at<int8_t>(target));
    };
    plan_.add({"host: download", {target}, source.buffer, work});
  } else {
    tensor.int8 = std::make_shared<Tensor::Int8>();
    quantize(tensor, target);
  }
  tensor.int8->dense = target;
  return target;
}

size_t Representations::blocked(Tensor& tensor, BlockedLayout layout) {
  if (tensor.int8) {
    const auto found = std::ranges::find(tensor.int8->blocked, layout, &Tensor::Blocked::layout);
    if (found != tensor.int8->blocked.end()) {
      return found->buffer;
    }
  }
  const Place source = dense_int8(tensor);
  const size_t buffer = plan_.add_buffer(layout.lines());
  const auto work = [=](const Plan::RunContext& run) {
    run.driver.write(run.offset(buffer), layout.lines() * kLineBytes,
                     [&](int8_t* to) { dense_to_blocked(run.at<int8_t>(source), layout, to); });
  };
  plan_.add({"host: upload", {source}, buffer, work});
  tensor.int8->blocked.push_back({layout, buffer});
  return buffer;
}

size_t Representations::blocked_im2col(Tensor& tensor, const Workload& workload,
                                       const Im2col& im2col) {
  const BlockedLayout layout = workload.input_layout;
  const Place source = dense_int8(tensor);
  const size_t buffer = plan_.add_buffer(layout.lines());
  const auto work = [=](const Plan::RunContext& run) {
    run.driver.write(run.offset(buffer), layout.lines() * kLineBytes,
                     [&](int8_t* to) { im2col(run.at<int8_t>(source), workload, to); });
  };
  plan_.add({"host: im2col", {source}, buffer, work});
  return buffer;
}

}  // namespace hexrun::fpga
