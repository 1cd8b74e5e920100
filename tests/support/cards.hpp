// Helps the tests that use the modelled cards of `tests/plugins/doubles/cards.cpp`.
#pragma once

#include <unistd.h>

#include <condition_variable>
#include <fstream>

#include "support/test_model.hpp"

namespace hexrun::testing {

/// Holds up a card's runs until it is opened.
class Gate {
 public:
  ~Gate() { std::filesystem::remove(path_); }

  std::string option(const std::string& device) const { return text(device, ".gate=", path_); }
  void open() const { std::ofstream(path_).put('\n'); }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / text("hexrun-gate-", getpid());
};

/// Collects the process's notices while it lives.
class Notices {
 public:
  Notices() { hxr_set_notice_sink(add, this); }
  ~Notices() { hxr_set_notice_sink(nullptr, nullptr); }
  Notices(const Notices&) = delete;
  Notices& operator=(const Notices&) = delete;

  /// Those that have `words`, once there are at least `count` of them or a minute has passed.
  std::vector<std::string> with(std::string_view words, size_t count = 0) {
    std::vector<std::string> found;
    std::unique_lock lock(mutex_);
    has_grown_.wait_for(lock, std::chrono::minutes(1), [&] {
      found = all_;
      std::erase_if(found, [&](auto& one) { return one.find(words) == std::string::npos; });
      return found.size() >= count;
    });
    return found;
  }

 private:
  static void add(void* context, const char* message) {
    Notices& self = *static_cast<Notices*>(context);
    const std::lock_guard lock(self.mutex_);
    self.all_.emplace_back(message);
    self.has_grown_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable has_grown_;
  std::vector<std::string> all_;
};

inline TestModel negation() {
  return TestModel().input("x", Shape{-1}).node("Neg", {"x"}, "y").output("y");
}

/// Starts the negation of one number.
class Negation {
 public:
  Negation(const Session& session, float x, RunOptions options = {})
      : x_(std::make_unique<float>(x)),
        future_(session.run_async({{HXR_F32, Shape{1}, x_.get()}}, std::move(options))) {}

  bool is_right() { return values_of(future_.get()) == Floats{-*x_}; }
  Error failure() {
    return error_from([&] { future_.get(); });
  }

 private:
  std::unique_ptr<float> x_;
  std::future<Result> future_;
};

}  // namespace hexrun::testing
