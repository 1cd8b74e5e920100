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

/// Calls `run(request)` as the options ask, and makes a result of its outputs.
template <class Run>
hxr_result* run_with_options(const hxr_session& owner, const hxr_run_options* options,
                             const Run& run) {
  const hxr_run_options plain = adopt(options);
  RunRequest request = run_request(plain, owner.session->timeout_ms());
  std::optional<Trace> trace;
  if ((plain.flags & (HXR_RUN_REPORT | HXR_RUN_PROFILE)) != 0) {
    request.context.observer = &trace.emplace(owner.session->threads());
  }
  auto made = std::make_unique<hxr_result>(owner.registry, run(request));
  if (trace) {
    made->report = trace->run_report(request.context.profile);
  }
  return made.release();
}

}  // namespace hexrun::core
