// The functions of hexrun.h for streams.
#include <atomic>

#include "api/handles.hpp"
#include "session/stream.hpp"

using namespace hexrun;
using namespace hexrun::core;

struct hxr_stream {
  hxr_stream(hxr_session session, Stream steps)
      : owner(std::move(session)), stream(std::move(steps)) {
    for (const size_t index : stream.other_inputs()) {
      const Ports::Port& port = owner.session->ports().inputs()[index];
      inputs.push_back({sizeof(hxr_port), port.name.c_str(), &port.type});
    }
  }

  hxr_session owner;
  Stream stream;
  std::vector<hxr_port> inputs;
  mutable std::atomic<bool> is_busy = false;
};

namespace {

/// Holds a stream for one call.
class StreamLock {
 public:
  explicit StreamLock(const hxr_stream* stream) : is_busy_(given(stream, "stream").is_busy) {
    if (is_busy_.exchange(true)) {
      fail(HXR_ERROR_USAGE, "the stream is in use by another call; give each thread a stream of ",
           "its own");
    }
  }
  ~StreamLock() { is_busy_ = false; }
  StreamLock(const StreamLock&) = delete;
  StreamLock& operator=(const StreamLock&) = delete;

 private:
  std::atomic<bool>& is_busy_;
};

template <class Action>
hxr_status with_lock(const hxr_stream* stream, const Action& action) {
  return guard([&] {
    const StreamLock lock(stream);
    action();
  });
}

}  // namespace

hxr_status hxr_stream_create(const hxr_session* session, const hxr_state* const* states,
                             size_t num_states, hxr_stream** stream) {
  return produce(stream, [&] {
    std::vector<StatePattern> patterns;
    for (const hxr_state& state : adopt_all(states, num_states)) {
      patterns.push_back({&given(state.input, "input"), &given(state.output, "output")});
    }
    const hxr_session& owner = given(session, "session");
    return new hxr_stream(owner, Stream(*owner.session, patterns));
  });
}

// A child must not end its parent's session, so it leaves one reference to that behind.
void hxr_stream_release(hxr_stream* stream) {
  if (stream != nullptr && stream->owner.origin.is_inherited()) {
    stream->stream.reset();
  } else {
    delete stream;
  }
}

size_t hxr_stream_num_inputs(const hxr_stream* stream) {
  return stream != nullptr ? stream->inputs.size() : 0;
}

const hxr_port* hxr_stream_input(const hxr_stream* stream, size_t index) {
  return stream != nullptr ? port_at(stream->inputs, index) : nullptr;
}

// The step is taken on a copy, so that even a failure to make the result changes nothing.
hxr_status hxr_stream_run(hxr_stream* stream, const hxr_tensor* const* inputs, size_t num_inputs,
                          const hxr_run_options* options, hxr_result** result) {
  return produce(result, [&] {
    const StreamLock lock(stream);
    Stream next = stream->stream;
    const ApiRun run(stream->owner, options);
    hxr_result* made =
        run.result(stream->owner, next.run(list_of(inputs, num_inputs, "inputs"), run.request));
    stream->stream = std::move(next);
    return made;
  });
}

hxr_status hxr_stream_length(const hxr_stream* stream, int64_t* length) {
  return with_lock(stream, [&] { given(length, "length") = stream->stream.length(); });
}

hxr_status hxr_stream_cut(hxr_stream* stream, int64_t length) {
  return with_lock(stream, [&] { stream->stream.cut(length); });
}

hxr_status hxr_stream_reset(hxr_stream* stream) {
  return with_lock(stream, [&] { stream->stream.reset(); });
}

hxr_status hxr_stream_copy(const hxr_stream* stream, hxr_stream** copy) {
  return produce(copy, [&] {
    const StreamLock lock(stream);
    return new hxr_stream(stream->owner, stream->stream);
  });
}

hxr_status hxr_stream_states(const hxr_stream* stream, hxr_result** states) {
  return produce(states, [&] {
    const StreamLock lock(stream);
    return new hxr_result(stream->owner.registry, stream->stream.states());
  });
}

hxr_status hxr_stream_set_states(hxr_stream* stream, const hxr_port* const* states,
                                 size_t num_states) {
  return with_lock(stream, [&] { stream->stream.set_states(adopt_all(states, num_states)); });
}
