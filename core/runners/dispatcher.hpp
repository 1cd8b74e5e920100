// Sends the parts of requests to shared devices, and gives up on those that hang.
//
// A call that hangs cannot be taken back. So a part has its own copy of the inputs, and reaches its
// request only through a link that can be cut. Whichever comes first, its end or that cut, answers
// for it, and so it is answered exactly once.
#pragma once

#include <thread>

#include "runners/rotation.hpp"
#include "runners/runner.hpp"
#include "runners/sample_cuts.hpp"

namespace hexrun::core {

class Dispatcher {
 public:
  struct Member {
    std::string device;
    bool is_fallback;
    bool waits;
    RunnerPointer runner;
  };

  /// How one part of a request has ended.
  struct Outcome {
    size_t member;
    Tensors outputs;
    std::exception_ptr failure;
  };

  struct Round {
    std::vector<Outcome> outcomes;  ///< None if no member was left to ask.
    SampleCuts::Axes axes;          ///< Along which the outputs join. Empty for a whole request.
  };

  /// `cuts` must outlive it.
  Dispatcher(std::vector<Member> members, const SampleCuts& cuts, std::shared_ptr<Host> host,
             std::chrono::milliseconds hang_timeout);
  ~Dispatcher();

  /// Runs a request on some of the members that are not `excluded`. None of them fails over.
  Task<Round> run(const Tensors& inputs, const RunContext& context,
                  const std::set<size_t>& excluded);

  /// Takes a member out of the rotation for as long as the hang timeout, with a notice.
  void suspend(size_t member, std::string_view cause);

  ShareReport report(size_t member) const;
  const std::vector<Member>& members() const { return members_; }

 private:
  struct Join;
  struct Part;
  struct Ledger;
  using Parts = std::vector<std::shared_ptr<Part>>;

  static Detached run_part(std::shared_ptr<Ledger> ledger, std::shared_ptr<Part> part,
                           RunnerPointer runner);

  std::vector<Rotation::Share> share_out(const Tensors& inputs, const std::set<size_t>& excluded,
                                         SampleCuts::Axes& axes) const;
  Parts book(const Tensors& inputs, const RunContext& context, const std::set<size_t>& excluded,
             Round& round, Join& join);
  void watch(const std::stop_token& stop);
  std::optional<size_t> find_hang();

  std::vector<Member> members_;
  const SampleCuts& cuts_;
  std::shared_ptr<Host> host_;
  std::chrono::milliseconds hang_timeout_;
  std::shared_ptr<Ledger> ledger_;  ///< A part that hangs keeps it.
  std::jthread watchdog_;
};

}  // namespace hexrun::core
