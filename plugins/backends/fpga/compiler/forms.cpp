#include "fpga/compiler/forms.hpp"

#include "fpga/driver/encoding.hpp"

namespace hexrun::fpga {

namespace {

using Run = Plan::Run;

void quantize_all(std::span<const float> reals, Quantization known, int8_t* bytes) {
  std::ranges::transform(reals, bytes, [known](float real) { return known.quantize(real); });
}

}  // namespace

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
  const auto work = [=, from = *tensor.reals, size = tensor.size(),
                     known = *tensor.quantization](const Run& run) {
    quantize_all({run.at<const float>(from), static_cast<size_t>(size)}, known,
                 run.at<int8_t>(target));
  };
  plan_.add({.name = "host: quantize", .places = {*tensor.reals, target}, .work = work});
}

Tensor& Forms::measured(Tensor& tensor, int64_t samples) {
  samples = std::max<int64_t>(samples, 1);
  if (tensor.measured && std::ssize(*tensor.measured->samples) == samples) {
    return *tensor.measured;
  }
  const Place from = *tensor.reals;
  const Place to = plan_.add_scratch(tensor.size());
  const auto chosen = std::make_shared<base::Table<Quantization>>(samples);
  const auto work = [=, each = tensor.size() / samples](const Run& run) {
    for (int64_t sample = 0; sample < samples; ++sample) {
      const std::span values(run.at<const float>(from) + sample * each, each);
      (*chosen)[sample] = Quantization::measuring(values);
      quantize_all(values, (*chosen)[sample], run.at<int8_t>(to) + sample * each);
    }
  };
  plan_.add({.name = "host: measure and quantize", .places = {from, to}, .work = work});
  tensor.measured = std::make_shared<Tensor>(Tensor{
      .shape = tensor.shape, .bytes = std::make_shared<Tensor::Bytes>(to), .samples = chosen});
  return *tensor.measured;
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

size_t Forms::unfolded(Tensor& tensor, const Task& task, const Unfolding& unfolding) {
  const Layout layout = task.input_layout;
  const Place source = dense(tensor);
  const size_t buffer = plan_.add_buffer(layout.lines());
  const auto work = [=](const Run& run) {
    run.driver.write(run.offset(buffer), layout.lines() * kLineBytes,
                     [&](int8_t* to) { unfolding(run.at<int8_t>(source), task, to); });
  };
  plan_.add({"host: unfold", {source}, buffer, work});
  return buffer;
}

}  // namespace hexrun::fpga
