// Keeps the failure of a callback, which may neither throw nor give a status, until the plugin that
// called it has returned.
#pragma once

#include <exception>

namespace hexrun::core {

class DeferredException {
 public:
  template <class Action>
  void attempt(const Action& action) noexcept {
    try {
      action();
    } catch (...) {
      failure_ = std::current_exception();
    }
  }

  bool has_failed() const { return failure_ != nullptr; }

  void rethrow() const {
    if (failure_) {
      std::rethrow_exception(failure_);
    }
  }

 private:
  std::exception_ptr failure_;
};

/// A sink of the C ABI that calls `take`. Its context is this object.
template <class Item, class Take>
struct Sink : DeferredException {
  static void call(void* context, const Item* item) {
    Sink& self = *static_cast<Sink*>(context);
    self.attempt([&] { self.take(item); });
  }

  Take take;
};

template <class Item, class Take>
Sink<Item, Take> sink_of(Take take) {
  return {{}, take};
}

}  // namespace hexrun::core
