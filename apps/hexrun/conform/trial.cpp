#include "conform/trial.hpp"

#include <future>

namespace hexrun::cli::conform {
namespace {

Array copy_of(const TensorView& tensor) {
  if (tensor.buffer == nullptr) {
    return Array(tensor);
  }
  Array array(tensor.dtype, tensor.copy_shape());
  if (tensor.buffer->bytes != array.bytes.size()) {
    fail(HXR_ERROR_INTERNAL, "a buffer of ", tensor.buffer->bytes, " bytes stands for ", tensor);
  }
  detail::check(tensor.buffer->read(tensor.buffer, array.bytes.data()));
  return array;
}

/// A result that lies near the middle of two steps may round either way, but few do.
std::string rounding_fault(const TensorView& got, const TensorView& wanted) {
  std::string misses = difference(got, wanted, {0, 0});
  if (misses.empty() || got.dtype != wanted.dtype ||
      !std::ranges::equal(got.shape(), wanted.shape())) {
    return misses;
  }
  std::vector<double> errors = to_doubles(got);
  std::ranges::transform(errors, to_doubles(wanted), errors.begin(),
                         [](double a, double b) { return std::abs(a - b); });
  const bool is_rounding =
      std::ranges::max(errors) <= 1 && std::ranges::count(errors, 1) <= 4 + got.size() / 10;
  return is_rounding ? "" : misses;
}

}  // namespace

RunOutcome outcome_of(const std::function<Result()>& run) {
  try {
    const Result result = run();
    RunOutcome outcome;
    for (size_t i = 0; i < result.size(); ++i) {
      outcome.outputs.push_back(copy_of(result[i].tensor));
    }
    return outcome;
  } catch (const Error& error) {
    return {.error = error};
  }
}

std::string Trial::judge(const RunOutcome& got, const Sample& sample, std::string_view how) const {
  const RunOutcome& wanted = sample.wanted;
  std::string fault;
  if (got.error) {
    fault = wanted.error && wanted.error->status() == got.error->status() ? "" : got.error->what();
  } else if (wanted.error) {
    fault = text("the device gives an answer, but ref refuses: ", wanted.error->what());
  } else if (got.outputs.size() != wanted.outputs.size()) {
    fault = text("there are ", got.outputs.size(), " outputs, but ", wanted.outputs.size(),
                 " are expected");
  }
  for (size_t i = 0; i < got.outputs.size() && fault.empty(); ++i) {
    const TensorView found = got.outputs[i].view();
    const TensorView expected = wanted.outputs[i].view();
    fault = sample.is_quantized ? rounding_fault(found, expected)
                                : divergence(found, expected, bound_, sample.min_scale);
    fault = fault.empty() ? fault : text("output ", i, ": ", fault);
  }
  return fault.empty() ? fault : text(how, " on ", join(sample.inputs), ": ", fault);
}

std::string Trial::in_turn(const Session& session, std::string_view how) const {
  std::string fault;
  for (size_t run = 0; run <= samples_.size() && fault.empty(); ++run) {
    const Sample& sample = samples_[run % samples_.size()];
    fault = judge(outcome_of([&] { return session.run(sample.inputs, {.guard = true}); }), sample,
                  text(how, " ", run + 1));
  }
  return fault;
}

std::string Trial::overlapping(const Session& session) const {
  std::string first;
  for (const bool waits : {true, false}) {
    std::vector<std::future<Result>> runs;
    for (const Sample& sample : samples_) {
      const auto run = [&] { return session.run(sample.inputs, {.guard = true}); };
      runs.push_back(waits ? std::async(std::launch::async, run)
                           : session.run_async(sample.inputs, {.guard = true}));
    }
    for (size_t i = 0; i < runs.size(); ++i) {
      const std::string fault = judge(outcome_of([&] { return runs[i].get(); }), samples_[i],
                                      waits ? "a concurrent run" : "an asynchronous run");
      first = first.empty() ? fault : first;
    }
  }
  return first;
}

/// The device must make of its own buffer what it makes of the same elements from the host.
std::string Trial::feed_back(const Session& session, const Result& kept, Sample sample) const {
  const TensorView output = kept[kept.size() - 1].tensor;
  if (output.buffer == nullptr || sample.inputs.empty() || output.dtype != sample.inputs[0].dtype ||
      !std::ranges::equal(output.shape(), sample.inputs[0].shape())) {
    return "";
  }
  const Array on_host = copy_of(output);
  sample.inputs[0] = on_host.view();
  sample.wanted = outcome_of([&] { return session.run(sample.inputs); });
  sample.inputs[0] = output;
  return judge(outcome_of([&] { return session.run(sample.inputs); }), sample,
               "a run that reads a kept tensor");
}

std::string Trial::in_device_memory(const Session& session) const {
  std::vector<Result> memories;
  std::vector<std::pair<const Sample*, Result>> kept;
  for (const Sample& sample : samples_) {
    if (sample.wanted.error) {
      continue;
    }
    std::vector<TensorView> inputs;
    for (const TensorView& given : sample.inputs) {
      const TensorView own =
          inputs.emplace_back(memories.emplace_back(session.allocate(given))[0].tensor);
      if (reinterpret_cast<uintptr_t>(own.data) % 64 != 0) {
        return "the allocator's memory is not aligned to 64 bytes";
      }
      std::copy_n(static_cast<const std::byte*>(given.data), given.bytes(),
                  static_cast<std::byte*>(own.data));
    }
    kept.emplace_back(&sample, session.run(inputs, {.keep_on_device = true}));
  }
  std::string fault;
  for (const auto& entry : kept) {
    const Sample& sample = *entry.first;
    fault = fault.empty() ? judge(outcome_of([&] { return entry.second; }), sample,
                                  "a run in the device's memory")
                          : fault;
    fault = fault.empty() ? feed_back(session, entry.second, sample) : fault;
  }
  return fault;
}

}  // namespace hexrun::cli::conform
