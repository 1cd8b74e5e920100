#include "runners/shared_devices.hpp"

#include "ir/graph_copier.hpp"
#include "runners/dispatcher.hpp"
#include "runners/pipeline.hpp"

namespace hexrun::core {
namespace {

/// What the members have done wrong in the course of one request.
struct Failures {
  /// Throws if the fault is the request's.
  void add(const Dispatcher::Outcome& outcome) {
    first = first ? first : outcome.failure;
    members.insert(outcome.member);
    try {
      std::rethrow_exception(outcome.failure);
    } catch (const DeviceLost& lost) {
      may_fail_over = outcome.member;
      if (!lost.is_refusal()) {
        faults.emplace(outcome.member, lost.what());
      }
    } catch (const Error& error) {
      if (error.status() == HXR_ERROR_DEVICE || error.status() == HXR_ERROR_INTERNAL) {
        faults.emplace(outcome.member, error.what());
      } else if (error.status() != HXR_ERROR_MEMORY && error.status() != HXR_ERROR_UNSUPPORTED) {
        throw;
      }
    }
  }

  std::exception_ptr first;
  std::set<size_t> members;
  std::map<size_t, std::string> faults;  ///< Those that would spoil other requests too.
  std::optional<size_t> may_fail_over;   ///< A member whose own fallbacks could take the request.
};

class SharedDevices : public Runner {
 public:
  SharedDevices(std::vector<Dispatcher::Member> members, const Graph& graph,
                const RunnerOptions& options)
      : host_(options.compile.host),
        cuts_(graph, options.compile),
        dispatcher_(std::move(members), cuts_, host_,
                    std::chrono::milliseconds(options.devices.hang_timeout_ms)) {}

  Task<Tensors> run(const Tensors& inputs, const RunContext& context) const override {
    return context.tuning != nullptr ? run_on_each(inputs, context) : share(inputs, context);
  }

  void explain(const Tensors& inputs, RunObserver& observer) const override {
    describe(&Runner::explain, inputs, observer);
  }

  void predict(const Tensors& inputs, RunObserver& observer) const override {
    describe(&Runner::predict, inputs, observer);
  }

  Tensors output_types() const override { return members()[0].runner->output_types(); }

  void check_not_forked() const override {
    for (const Dispatcher::Member& member : members()) {
      member.runner->check_not_forked();
    }
  }

  size_t capacity() const override {
    size_t runs = 0;
    for (const Dispatcher::Member& member : members()) {
      runs += member.runner->capacity();
    }
    return runs;
  }

 private:
  const std::vector<Dispatcher::Member>& members() const { return dispatcher_.members(); }

  void describe(decltype(&Runner::explain) method, const Tensors& inputs,
                RunObserver& observer) const {
    for (size_t member = 0; member < members().size(); ++member) {
      const ShareReport report = dispatcher_.report(member);
      const Runner& runner = *members()[member].runner;
      report.is_in_rotation ? (runner.*method)(inputs, observer) : runner.explain({}, observer);
      observer.on_share(report);
    }
  }

  Task<Tensors> run_on_each(const Tensors& inputs, const RunContext& context) const {
    Tensors outputs;
    for (const Dispatcher::Member& member : members()) {
      outputs = co_await member.runner->run(inputs, context);
    }
    co_return outputs;
  }

  /// A member is blamed only once another has answered, so no bad request empties the rotation.
  Task<Tensors> share(const Tensors& inputs, const RunContext& context) const {
    Failures failures;
    while (true) {
      Dispatcher::Round round = co_await dispatcher_.run(inputs, context, failures.members);
      if (round.outcomes.empty()) {
        break;
      }
      std::vector<Tensors> parts;
      for (Dispatcher::Outcome& outcome : round.outcomes) {
        outcome.failure ? failures.add(outcome) : parts.push_back(std::move(outcome.outputs));
      }
      if (parts.size() == round.outcomes.size()) {
        for (const auto& [member, cause] : failures.faults) {
          dispatcher_.suspend(member, cause);
        }
        const ScopedContext charged = host_->charge();
        co_return SampleCuts::join(parts, round.axes);
      }
      if (context.observer != nullptr) {
        context.observer->on_restart();
      }
    }
    if (!failures.may_fail_over) {
      std::rethrow_exception(failures.first);
    }
    co_return co_await members()[*failures.may_fail_over].runner->run(inputs, context);
  }

  std::shared_ptr<Host> host_;
  SampleCuts cuts_;
  mutable Dispatcher dispatcher_;
};

}  // namespace

RunnerPointer compile_for_sharing(const Graph& graph, const RunnerOptions& options,
                                  const SharedLists& shared, CompileFor compile_for) {
  std::vector<Dispatcher::Member> members;
  for (const std::string& name : shared.devices) {
    RunnerOptions own = options;
    own.compile.devices = with_list(options.compile.devices, shared.lists[members.size()]);
    const Device& device = *std::ranges::find(own.compile.devices, name, &Device::name);
    try {
      members.push_back(
          {name, device.is_fallback(), device.info.waits(), compile_for(clone(graph), own)});
    } catch (const Error& error) {
      if (error.status() != HXR_ERROR_MEMORY || error.fields().device != name) {
        throw;
      }
      members.clear();
      return compile_as_pipeline(graph, options.compile, shared.devices, error);
    }
  }
  return std::make_shared<SharedDevices>(std::move(members), graph, options);
}

}  // namespace hexrun::core
