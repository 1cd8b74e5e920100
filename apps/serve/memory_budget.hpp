// Counts the memory that requests hold, and refuses a request before they take more than the limit.
#pragma once

#include <atomic>
#include <string>
#include <string_view>
#include <thread>

namespace hexrun::serve {

/// The memory that all requests together may hold.
struct Budget {
  const size_t limit;
  const std::string source{};  ///< What set the limit, for messages.
  std::atomic<size_t> used = 0;
};

/// One request's part of a budget. One thread uses it at a time.
class Account {
 public:
  explicit Account(Budget& budget) : budget_(budget) {}
  Account(const Account&) = delete;

  /// Throws an HttpError: 413 if the request could never fit, and 503 if others are in its way.
  void take(size_t bytes);
  void give_back(size_t bytes);

  /// Throws an HttpError if the request could never take that many more.
  void check_fits_alone(size_t bytes) const;

  /// Throws as `take` would, and also if too little would be left: twice what the request would
  /// hold. Bodies that wait then leave room for the tensors and responses of those that run.
  void check_room_to_wait(size_t bytes) const;

 private:
  Budget& budget_;
  size_t held_ = 0;
};

/// Bytes taken from an account, which go back when it is destroyed. With no account, it is free.
class Charge {
 public:
  explicit Charge(Account* account = nullptr) : account_(account) {}
  Charge(Charge&& other) noexcept { *this = std::move(other); }
  Charge& operator=(Charge&& other) noexcept;
  ~Charge();

  void add(size_t bytes);

 private:
  Account* account_ = nullptr;
  size_t bytes_ = 0;
};

/// Bytes that are charged before they are written, and are aligned for any element. It grows with
/// `realloc`, which moves a large block's pages, and so does not hold it twice as a string would.
class Buffer {
 public:
  explicit Buffer(Account* account = nullptr) : charge_(account) {}
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept;
  ~Buffer();

  /// The buffer must be empty. This saves it from growing until it holds `capacity` bytes, and puts
  /// the byte at `aligned` in place of the first at an aligned address. Only written bytes are
  /// charged.
  void reserve(size_t capacity, size_t aligned);

  /// Returns the added bytes, which the caller must fill.
  char* extend(size_t bytes);
  void append(std::string_view piece);

  size_t size() const { return size_; }
  std::string_view view() const { return {block_ + front_, size_}; }

 private:
  void reallocate(size_t capacity);

  Charge charge_;
  char* block_ = nullptr;
  size_t front_ = 0;  ///< Unused bytes at the block's start.
  size_t size_ = 0;
  size_t charged_ = 0;
  size_t capacity_ = 0;
};

/// Retries an action that needs a few bytes without which a request could never end. Other requests
/// soon give some back.
template <class Action>
auto retry_on_bad_alloc(const Action& action) {
  while (true) {
    try {
      return action();
    } catch (const std::bad_alloc&) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
}

}  // namespace hexrun::serve
