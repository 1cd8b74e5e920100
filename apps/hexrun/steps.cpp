#include "steps.hpp"

namespace hexrun::cli {

Steps::Steps(const Workload& workload)
    : workload_(workload), stream_(workload.session.stream(workload.states)) {
  restart();
}

void Steps::restart() {
  stream_.reset();
  stream_.set_states(workload_.feeds.first_states());
  position_ = 0;
}

Result Steps::take(const RunOptions& options) {
  const auto step = [&] { return stream_.run(workload_.feeds.step(position_), options); };
  Result result = in_context(step, "step ", position_);
  ++position_;
  return result;
}

}  // namespace hexrun::cli
