#include "session/stream.hpp"

#include <cstring>

#include "base/boundary.hpp"
#include "internal/suggestion.hpp"

namespace hexrun::core {
namespace {

bool has_empty_input(std::span<const hxr_tensor* const> inputs) {
  return std::ranges::any_of(inputs, [](const hxr_tensor* input) {
    const TensorView given = input != nullptr ? adopt(input) : TensorView();
    return given.dims != nullptr && std::ranges::count(given.shape(), 0) > 0;
  });
}

bool are_equal(const NamedTensor& one, const NamedTensor& other) {
  const Tensor a = one.tensor.on_host();
  const Tensor b = other.tensor.on_host();
  return std::ranges::equal(a.shape(), b.shape()) &&
         (a.bytes() == 0 || std::memcmp(a.data, b.data, a.bytes()) == 0);
}

}  // namespace

Stream::Stream(const Session& session, std::span<const StatePattern> patterns)
    : session_(&session), is_state_output_(session.ports().outputs().size()) {
  const Tensors made = session.output_types();
  std::vector<bool> is_state_input(session.ports().inputs().size());
  for (const StatePair& pair : find_state_pairs(session.ports(), patterns)) {
    const State& state = states_.emplace_back(State{pair});
    if (!made[pair.output].is_absent()) {
      check_output(state, made[pair.output]);
    }
    is_state_input[pair.input] = true;
    is_state_output_[pair.output] = true;
  }
  for (size_t i = 0; i < is_state_input.size(); ++i) {
    if (!is_state_input[i]) {
      other_inputs_.push_back(i);
    }
  }
}

const Ports::Port& Stream::port_of(const State& state) const {
  return session_->ports().inputs()[state.pair.input];
}

void Stream::check_output(const State& state, const Tensor& made) const {
  const Ports::Port& port = port_of(state);
  if (!fits(made, port.type)) {
    fail(HXR_ERROR_USAGE, "the output '", session_->ports().outputs()[state.pair.output].name,
         "' is ", made, ", so it cannot feed the input '", port.name, "', which is ", port.type);
  }
}

Stream::Outputs Stream::step(const Tensors& values, std::span<const hxr_tensor* const> inputs,
                             const RunRequest& request) const {
  std::vector<const hxr_tensor*> all(session_->ports().inputs().size());
  for (size_t i = 0; i < other_inputs_.size(); ++i) {
    all[other_inputs_[i]] = inputs[i];
  }
  for (size_t i = 0; i < states_.size(); ++i) {
    all[states_[i].pair.input] = &values[i];
  }
  std::ranges::copy(inputs.subspan(other_inputs_.size()), std::back_inserter(all));
  Outputs outputs = session_->run(all, request);
  for (const State& state : states_) {
    check_output(state, outputs[state.pair.output].tensor);
  }
  return outputs;
}

Shape Stream::open_extents(std::span<const hxr_tensor* const> inputs) const {
  Shape extents;
  for (size_t i = 0; i < other_inputs_.size(); ++i) {
    const Tensor& declared = session_->ports().inputs()[other_inputs_[i]].type;
    const TensorView given = adopt(inputs[i]);
    for (int32_t axis = 0; given.dims != nullptr && axis < given.rank; ++axis) {
      if ((axis >= declared.rank || !is_known(declared.dims[axis])) && given.dims[axis] > 0) {
        extents.push_back(given.dims[axis]);
      }
    }
  }
  return extents;
}

Stream::Outputs Stream::step_on_guess(const StateGuess& guess, Tensors& values,
                                      std::span<const hxr_tensor* const> inputs,
                                      const RunRequest& request) const {
  session_->within_limits([&] {
    for (size_t i = 0; i < states_.size(); ++i) {
      const State& state = states_[i];
      values[i] = state.value.is_absent() ? guess.first_value(port_of(state).type) : state.value;
    }
  });
  Outputs outputs = step(values, inputs, request);
  for (size_t i = 0; i < states_.size(); ++i) {
    const Ports::Port& port = port_of(states_[i]);
    const Tensor& next = outputs[states_[i].pair.output].tensor;
    require(!states_[i].value.is_absent() || (next.size() == 0 && has_empty_input(inputs)) ||
                StateGuess::is_borne_out(port.type, values[i], next),
            "the state '", port.name, "' went from ", values[i], " to ", next,
            ", so its first shape is unclear; set its first value");
  }
  return outputs;
}

// A sliding window that its first chunk fills keeps its extent, just as a batch does. A real batch
// that is started empty usually gives an error or an empty output. If not, only the caller knows.
void Stream::check_no_window(const Outputs& outputs, std::span<const hxr_tensor* const> inputs,
                             const RunRequest& request) const {
  Tensors values(states_.size());
  Outputs as_window;
  try {
    as_window = step_on_guess(StateGuess::as_length(), values, inputs,
                              {.context = {.cancellation = request.context.cancellation}});
  } catch (const Error& error) {
    if (error.status() != HXR_ERROR_INVALID) {
      throw;
    }
    return;
  }
  const auto is_emptied = [](const NamedTensor& now, const NamedTensor& before) {
    return now.tensor.size() == 0 && before.tensor.size() > 0;
  };
  if (std::ranges::equal(as_window, outputs, std::not_fn(is_emptied)) &&
      !std::ranges::equal(as_window, outputs, are_equal)) {
    const auto empty = std::ranges::find(values, 0, &Tensor::size);
    fail(HXR_ERROR_USAGE, "the state '", port_of(states_[empty - values.begin()]).name,
         "' could start empty or as zeros, which give different results; set its first value");
  }
}

// If every guess fails, the likeliest one's failure is the one that tells the user the cause.
Stream::Outputs Stream::first_step(Tensors& values, std::span<const hxr_tensor* const> inputs,
                                   const RunRequest& request) const {
  Tensors declared;
  for (const State& state : states_) {
    if (const Ports::Port& port = port_of(state); state.value.is_absent()) {
      require(port.type.has_rank(), "the model gives the state '", port.name,
              "' no shape, so set its first value");
      declared.push_back(port.type);
    }
  }
  const std::vector<StateGuess> guesses = guess_states(declared, open_extents(inputs));
  std::exception_ptr first_failure;
  for (const StateGuess& guess : guesses) {
    try {
      Outputs outputs = step_on_guess(guess, values, inputs, request);
      if (!guess.lone_axis_grows && guesses.back().lone_axis_grows) {
        check_no_window(outputs, inputs, request);
      }
      return outputs;
    } catch (const Error& error) {
      if (error.status() != HXR_ERROR_INVALID) {
        throw;
      }
      first_failure = first_failure ? first_failure : std::current_exception();
    }
    if (request.context.observer != nullptr) {
      request.context.observer->on_restart();
    }
  }
  std::rethrow_exception(first_failure);
}

std::vector<NamedTensor> Stream::run(std::span<const hxr_tensor* const> inputs,
                                     RunRequest request) {
  require(inputs.size() >= other_inputs_.size() &&
              inputs.size() <= other_inputs_.size() + session_->ports().num_optional_inputs(),
          "the stream has ", other_inputs_.size(), " inputs besides its states, but ",
          inputs.size(), " were given");
  request.states = &is_state_output_;
  Tensors values(states_.size());
  std::ranges::transform(states_, values.begin(), &State::value);
  Outputs outputs = std::ranges::any_of(values, &Tensor::is_absent)
                        ? first_step(values, inputs, request)
                        : step(values, inputs, request);
  Outputs others;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!is_state_output_[i]) {
      others.push_back(std::move(outputs[i]));
    }
  }
  const Shape extents = open_extents(inputs);
  const bool may_be_idle = has_empty_input(inputs);
  for (size_t i = 0; i < states_.size(); ++i) {
    State& state = states_[i];
    state.value = outputs[state.pair.output].tensor;
    if (!may_be_idle || !std::ranges::equal(values[i].shape(), state.value.shape())) {
      state.length.observe(values[i], state.value, extents);
    }
  }
  return others;
}

int64_t Stream::length() const {
  int64_t longest = 0;
  for (const State& state : states_) {
    const std::optional<size_t> axis = state.length.axis();
    longest = std::max(longest, axis ? state.value.dims[*axis] : 0);
  }
  for (const State& state : states_) {
    if (longest == 0 && state.length.is_unclear() && state.value.size() > 0) {
      fail(HXR_ERROR_USAGE, "the state '", port_of(state).name, "' is ", state.value,
           ", and only the next run can show which of its axes is a length");
    }
  }
  return longest;
}

void Stream::cut(int64_t length) {
  if (length == 0) {
    return reset();
  }
  const int64_t whole = this->length();
  if (length < 0 || length > whole) {
    fail(HXR_ERROR_USAGE, "a stream of length ", whole, " cannot be cut to ", length);
  }
  std::vector<State> shorter = states_;
  session_->within_limits([&] {
    for (State& state : shorter) {
      const std::optional<size_t> axis = state.length.axis();
      if (!axis || !state.length.is_whole() || state.value.dims[*axis] != whole) {
        fail(HXR_ERROR_USAGE, "the state '", port_of(state).name,
             "' does not grow with the stream, so it cannot be cut back; keep a copy of the ",
             "stream instead");
      }
      state.value = state.value.cut(*axis, length);
    }
  });
  states_ = std::move(shorter);
}

void Stream::reset() {
  for (State& state : states_) {
    state = {state.pair};
  }
}

std::vector<NamedTensor> Stream::states() const {
  std::vector<NamedTensor> copies;
  session_->within_limits([&] {
    for (const State& state : states_) {
      if (const Tensor& value = state.value; !value.is_absent()) {
        copies.push_back({port_of(state).name, value.cloned()});
      }
    }
  });
  return copies;
}

void Stream::set_states(std::span<const hxr_port> given) {
  std::vector<std::string> names;
  names.reserve(states_.size());
  for (const State& state : states_) {
    names.push_back(port_of(state).name);
  }
  std::vector<State> changed = states_;
  for (const hxr_port& port : given) {
    const std::string_view name = or_empty(port.name);
    const size_t index = std::ranges::find(names, name) - names.begin();
    if (index == names.size()) {
      fail(HXR_ERROR_USAGE, "the stream has no state '", name, "'", suggestion(name, names));
    }
    State& state = changed[index];
    const Tensor value = session_->ports().check_input(state.pair.input, port.tensor);
    state.length.replace(port_of(state).type, state.value, value);
    session_->within_limits([&] { state.value = value.cloned(); });
  }
  states_ = std::move(changed);
}

}  // namespace hexrun::core
