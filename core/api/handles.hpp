// The objects behind the handles of hexrun.h that several of its sections use.
#pragma once

#include "api/arguments.hpp"
#include "api/options.hpp"
#include "base/boundary.hpp"
#include "diagnostics/trace.hpp"
#include "hexrun/hexrun.h"

struct hxr_session {
  std::shared_ptr<const hexrun::core::Registry> registry;
  std::shared_ptr<const hexrun::core::Session> session;
  hexrun::core::ProcessOrigin origin;
};

struct hxr_result {
  hxr_result(std::shared_ptr<const hexrun::core::Registry> plugins,
             std::vector<hexrun::core::NamedTensor> made)
      : registry(std::move(plugins)), tensors(std::move(made)) {
    for (hexrun::core::NamedTensor& output : tensors) {
      output.tensor.lod = output.lod.data();
      output.tensor.lod_size = output.lod.size();
      outputs.push_back({sizeof(hxr_port), output.name.c_str(), &output.tensor,
                         output.tensor.holds_probabilities ? HXR_PORT_PROBABILITIES : 0});
    }
  }

  /// Keeps loaded the plugins that hold its buffers.
  std::shared_ptr<const hexrun::core::Registry> registry;
  std::vector<hexrun::core::NamedTensor> tensors;
  std::vector<hxr_port> outputs;
  std::string report;
};

namespace hexrun::core {

/// Stores `make()` in `*out`, or null if it throws.
template <class T, class Make>
hxr_status produce(T** out, const Make& make) {
  return guard([&] {
    given(out, "result") = nullptr;
    *out = make();
  });
}

inline const hxr_port* port_at(const std::vector<hxr_port>& ports, size_t index) {
  return index < ports.size() ? &ports[index] : nullptr;
}

/// What the options ask of one run, and the result that is made of its outputs.
class ApiRun {
 public:
  ApiRun(const hxr_session& owner, const hxr_run_options* options)
      : ApiRun(owner, adopt(options)) {}

  ApiRun(const hxr_session& owner, const hxr_run_options& options)
      : request(run_request(options, owner.session->timeout_ms())) {
    if ((options.flags & (HXR_RUN_REPORT | HXR_RUN_PROFILE)) != 0) {
      trace_ = std::make_unique<Trace>(owner.session->threads());
      request.context.observer = trace_.get();
    }
  }

  hxr_result* result(const hxr_session& owner, std::vector<NamedTensor> outputs) const {
    auto made = std::make_unique<hxr_result>(owner.registry, std::move(outputs));
    if (trace_) {
      made->report = trace_->run_report(request.context.profile);
    }
    return made.release();
  }

  RunRequest request;

 private:
  std::unique_ptr<Trace> trace_;
};

}  // namespace hexrun::core
