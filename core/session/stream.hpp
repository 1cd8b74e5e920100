// Runs a recurrent model step by step, and feeds each step the states that the last one made.
//
// A state is a tensor that never changes, though it may be a buffer that shares its memory with the
// states before and after it. So a step that fails has only to keep the old tensors, and a copy of
// a stream shares them.
#pragma once

#include "session/first_states.hpp"
#include "session/session.hpp"
#include "session/state_length.hpp"
#include "session/state_pairs.hpp"

namespace hexrun::core {

/// For one thread at a time. `hexrun.h` describes each function.
class Stream {
 public:
  /// The session must outlive it.
  Stream(const Session& session, std::span<const StatePattern> patterns);

  /// The places of the session's inputs that are not states.
  const std::vector<size_t>& other_inputs() const { return other_inputs_; }

  std::vector<NamedTensor> run(std::span<const hxr_tensor* const> inputs, RunRequest request);

  int64_t length() const;
  void cut(int64_t length);
  void reset();

  std::vector<NamedTensor> states() const;
  void set_states(std::span<const hxr_port> given);

 private:
  struct State {
    StatePair pair;
    Tensor value;  ///< Absent before the first run.
    StateLength length;
  };

  using Outputs = std::vector<NamedTensor>;

  const Ports::Port& port_of(const State& state) const;
  void check_output(const State& state, const Tensor& made) const;
  Outputs step(const Tensors& values, std::span<const hxr_tensor* const> inputs,
               const RunRequest& request) const;

  /// Gives the states that have no value the guess's. Throws unless the outputs bear that out.
  Outputs step_on_guess(const StateGuess& guess, Tensors& values,
                        std::span<const hxr_tensor* const> inputs, const RunRequest& request) const;
  void check_no_window(const Outputs& outputs, std::span<const hxr_tensor* const> inputs,
                       const RunRequest& request) const;
  Outputs first_step(Tensors& values, std::span<const hxr_tensor* const> inputs,
                     const RunRequest& request) const;
  Shape open_extents(std::span<const hxr_tensor* const> inputs) const;

  const Session* session_;
  std::vector<State> states_;
  std::vector<size_t> other_inputs_;
  std::vector<bool> is_state_output_;
};

}  // namespace hexrun::core
