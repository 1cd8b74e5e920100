#include "runners/dispatcher.hpp"

#include "base/deferred_exception.hpp"
#include "base/log.hpp"

namespace hexrun::core {
namespace {

/// How often the watchdog looks at the parts, while there are any.
constexpr std::chrono::milliseconds kTick(20);

/// How long a session's end waits for parts that have been cancelled.
constexpr std::chrono::seconds kGrace(1);

std::exception_ptr failure_of(hxr_status status, const char* message) noexcept {
  try {
    fail(status, message);
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace

/// A request awaits one until all its parts have been answered.
struct Dispatcher::Join : Job, std::suspend_always {
  bool await_suspend(std::coroutine_handle<> handle) noexcept {
    awaiting = handle;
    return !arrive();
  }

  void run() noexcept override { awaiting.resume(); }

  /// Returns whether that was the last.
  bool arrive() { return --open == 0; }

  std::atomic<size_t> open = 1;
  std::coroutine_handle<> awaiting;
};

struct Dispatcher::Part : RunObserver {
  struct Link {
    const RunContext* request;
    Outcome* outcome;
    Join* join;
  };

  Part(const Rotation::Share& own, const RunContext& request, std::mutex& observers)
      : share(own),
        context{.cancellation = CancellationToken(is_cancelled, this),
                .ticket = {request.ticket.priority, request.ticket.number, /*blocks=*/false},
                .profile = request.profile,
                .may_fail_over = false,
                .observer = request.observer != nullptr ? this : nullptr,
                .make_monitor = request.make_monitor},
        observer_mutex(observers) {}

  /// Cuts the link. Returns the request's join if it is now to go on.
  Join* answer(Tensors outputs, std::exception_ptr failure) noexcept {
    const std::lock_guard lock(mutex);
    const std::optional<Link> cut = std::exchange(link, std::nullopt);
    if (!cut) {
      return nullptr;
    }
    cut->outcome->outputs = std::move(outputs);
    cut->outcome->failure = std::move(failure);
    return cut->join->arrive() ? cut->join : nullptr;
  }

  void abandon(hxr_status status, const char* message) noexcept {
    if (Join* join = answer({}, failure_of(status, message))) {
      run_on_helper(*join);
    }
  }

  static int32_t is_cancelled(void* context) {
    Part& self = *static_cast<Part*>(context);
    const std::lock_guard lock(self.mutex);
    return !self.link || self.link->request->cancellation.is_cancelled() ? 1 : 0;
  }

  void on_schedule(const Schedule& schedule, const Tensors& types,
                   const Timings& timings) override {
    const std::scoped_lock lock(observer_mutex, mutex);
    if (link) {
      link->request->observer->on_schedule(schedule, types, timings);
    }
  }

  Rotation::Share share;
  Tensors inputs;
  RunContext context;
  std::mutex& observer_mutex;  ///< The parts of a batch have one observer.

  // Under the ledger's lock.
  TimePoint deadline;
  bool has_hung = false;

  std::mutex mutex;
  std::optional<Link> link;
};

struct Dispatcher::Ledger {
  explicit Ledger(size_t members) : rotation(members), suspended_until(members) {}

  bool has_hung(size_t member) const {
    return std::ranges::any_of(
        open, [&](const auto& part) { return part->has_hung && part->share.member == member; });
  }

  bool is_in_rotation(size_t member) const {
    return !has_hung(member) && suspended_until[member] <= Clock::now();
  }

  /// Returns the request's join if it is now to go on.
  Join* end(const std::shared_ptr<Part>& part, Tensors outputs, std::exception_ptr failure) {
    part->inputs.clear();
    const std::lock_guard lock(mutex);
    rotation.end(part->share, !failure && !part->has_hung, Clock::now());
    std::erase(open, part);
    if (is_awaited) {
      has_changed.notify_all();
    }
    return part->answer(std::move(outputs), std::move(failure));
  }

  ForkSafeMutex mutex;
  std::condition_variable_any has_changed;
  bool is_awaited = false;  ///< By an idle watchdog, or by the session's end.
  Rotation rotation;
  std::vector<TimePoint> suspended_until;
  Parts open;  ///< Those that the devices still have.

  std::mutex observer_mutex;
};

Dispatcher::Dispatcher(std::vector<Member> members, const SampleCuts& cuts,
                       std::shared_ptr<Host> host, std::chrono::milliseconds hang_timeout)
    : members_(std::move(members)),
      cuts_(cuts),
      host_(std::move(host)),
      hang_timeout_(hang_timeout),
      ledger_(std::make_shared<Ledger>(members_.size())),
      watchdog_([this](const std::stop_token& stop) { watch(stop); }) {}

Dispatcher::~Dispatcher() {
  watchdog_ = {};
  std::unique_lock lock(ledger_->mutex);
  ledger_->is_awaited = true;
  ledger_->has_changed.wait_for(
      lock, kGrace, [&] { return std::ranges::all_of(ledger_->open, &Part::has_hung); });
}

// The runner goes first, so that nothing of a session is still held once its runs have ended.
Detached Dispatcher::run_part(std::shared_ptr<Ledger> ledger, std::shared_ptr<Part> part,
                              RunnerPointer runner) {
  MoveToHelper helper;
  co_await helper;
  Tensors outputs;
  std::exception_ptr failure;
  try {
    outputs = co_await runner->run(part->inputs, part->context);
  } catch (...) {
    failure = std::current_exception();
  }
  runner.reset();
  if (Join* join = ledger->end(part, std::move(outputs), std::move(failure))) {
    join->run();
  }
}

std::vector<Rotation::Share> Dispatcher::share_out(const Tensors& inputs,
                                                   const std::set<size_t>& excluded,
                                                   SampleCuts::Axes& axes) const {
  size_t bytes = 0;
  std::ranges::for_each(inputs, [&](const Tensor& input) { bytes += input.bytes(); });
  std::vector<size_t> members;
  std::vector<size_t> suspended;
  for (size_t member = 0; member < members_.size(); ++member) {
    if (!excluded.contains(member) && !ledger_->has_hung(member)) {
      (ledger_->is_in_rotation(member) ? members : suspended).push_back(member);
    }
  }
  members = members.empty() ? suspended : members;
  if (members.empty()) {
    return {};
  }
  const TimePoint now = Clock::now();
  auto shares = ledger_->rotation.share_out(members, cuts_.count_samples(inputs), bytes, now);
  for (size_t i = 0; shares.size() > 1 && i < shares.size(); ++i) {
    const std::optional<SampleCuts::Axes> proven = cuts_.prove(inputs, shares[i].samples);
    axes = proven.value_or(SampleCuts::Axes());
    if (!proven) {
      shares = ledger_->rotation.share_out(members, 1, bytes, now);
    }
  }
  return shares;
}

// Whatever may fail comes before the first part is linked.
Dispatcher::Parts Dispatcher::book(const Tensors& inputs, const RunContext& context,
                                   const std::set<size_t>& excluded, Round& round, Join& join) {
  const std::lock_guard lock(ledger_->mutex);
  Parts parts;
  for (const Rotation::Share& share : share_out(inputs, excluded, round.axes)) {
    parts.push_back(std::make_shared<Part>(share, context, ledger_->observer_mutex));
    round.outcomes.push_back({share.member});
  }
  ledger_->open.reserve(ledger_->open.size() + parts.size());
  const TimePoint now = Clock::now();
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i]->deadline = now + hang_timeout_ * (1 + ledger_->rotation.begin(parts[i]->share, now));
    parts[i]->link = {&context, &round.outcomes[i], &join};
    ledger_->open.push_back(parts[i]);
  }
  join.open += parts.size();
  if (std::exchange(ledger_->is_awaited, false)) {
    ledger_->has_changed.notify_all();
  }
  return parts;
}

Task<Dispatcher::Round> Dispatcher::run(const Tensors& inputs, const RunContext& context,
                                        const std::set<size_t>& excluded) {
  Round round;
  Join join;
  const Parts parts = book(inputs, context, excluded, round, join);
  int64_t first = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    Part& part = *parts[i];
    try {
      const ScopedContext charged = host_->charge();
      part.inputs = parts.size() > 1 ? cuts_.copy_part(inputs, first, part.share.samples)
                                     : SampleCuts::copy_whole(inputs);
      run_part(ledger_, parts[i], members_[part.share.member].runner);
    } catch (...) {
      ledger_->end(parts[i], {}, std::current_exception());
    }
    first += part.share.samples;
  }
  co_await join;
  co_return round;
}

// A device that hangs on the host's threads makes the CPU late too, so that is suspected last.
std::optional<size_t> Dispatcher::find_hang() {
  const TimePoint now = Clock::now();
  std::optional<size_t> hung;
  for (const auto& part : ledger_->open) {
    if (!part->has_hung && part->deadline < now && (!hung || members_[*hung].is_fallback)) {
      hung = part->share.member;
    }
  }
  size_t answering = 0;
  for (size_t member = 0; member < members_.size(); ++member) {
    answering += ledger_->has_hung(member) ? 0 : 1;
  }
  if (!hung || answering < 2) {
    return std::nullopt;
  }
  ledger_->suspended_until[*hung] = now + hang_timeout_;
  for (const auto& part : ledger_->open) {
    part->has_hung = part->has_hung || part->share.member == *hung;
    part->deadline = std::max(part->deadline, now + hang_timeout_);
  }
  return hung;
}

void Dispatcher::watch(const std::stop_token& stop) {
  std::unique_lock lock(ledger_->mutex);
  while (!stop.stop_requested()) {
    ledger_->is_awaited = ledger_->open.empty();
    ledger_->has_changed.wait(lock, stop, [&] { return !ledger_->open.empty(); });
    ledger_->has_changed.wait_for(lock, stop, kTick, [] { return false; });
    DeferredException().attempt([&] {
      const std::optional<size_t> hung = find_hang();
      const Parts parts = ledger_->open;
      lock.unlock();
      if (hung) {
        notice(members_[*hung].device, " has not answered for ", hang_timeout_.count(),
               " ms, so it leaves the rotation, and its requests finish on the others");
        if (!members_[*hung].waits) {
          host_->queue().leave();  // In place of the turn that it may never give back.
        }
      }
      for (const auto& part : parts) {
        if (part->has_hung) {
          part->abandon(HXR_ERROR_DEVICE, "a shared device has hung");
        } else if (Part::is_cancelled(part.get()) != 0) {
          part->abandon(HXR_ERROR_CANCELLED, "the work was cancelled");
        }
      }
    });
    if (!lock.owns_lock()) {
      lock.lock();
    }
  }
}

void Dispatcher::suspend(size_t member, std::string_view cause) {
  std::unique_lock lock(ledger_->mutex);
  if (ledger_->is_in_rotation(member)) {
    ledger_->suspended_until[member] = Clock::now() + hang_timeout_;
    lock.unlock();
    notice(cause, "; ", members_[member].device, " leaves the rotation for ", hang_timeout_.count(),
           " ms, and its requests finish on the others");
  }
}

ShareReport Dispatcher::report(size_t member) const {
  const std::lock_guard lock(ledger_->mutex);
  return {members_[member].device, ledger_->rotation.runs_of(member),
          ledger_->is_in_rotation(member)};
}

}  // namespace hexrun::core
