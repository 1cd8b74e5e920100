#include "serve/memory_budget.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <utility>

#include "serve/http_error.hpp"

namespace hexrun::serve {
namespace {

[[noreturn]] void refuse_for_now(const Budget& budget) {
  throw HttpError(503, "other requests hold too much of the ", budget.limit,
                  " bytes of memory that ", budget.source, " leaves for requests; try again");
}

}  // namespace

void Account::check_fits_alone(size_t bytes) const {
  if (bytes > budget_.limit - held_) {
    throw HttpError(413, "the request and its response need more than the ", budget_.limit,
                    " bytes of memory that ", budget_.source, " leaves for requests");
  }
}

void Account::check_room_to_wait(size_t bytes) const {
  check_fits_alone(bytes);
  const size_t total = held_ + bytes;
  const size_t spare = std::min(2 * total, (budget_.limit - total) / 2);
  if (bytes + spare > budget_.limit - budget_.used) {
    refuse_for_now(budget_);
  }
}

void Account::take(size_t bytes) {
  check_fits_alone(bytes);
  size_t used = budget_.used;
  do {
    if (bytes > budget_.limit - used) {
      refuse_for_now(budget_);
    }
  } while (!budget_.used.compare_exchange_weak(used, used + bytes));
  held_ += bytes;
}

void Account::give_back(size_t bytes) {
  budget_.used -= bytes;
  held_ -= bytes;
}

Charge& Charge::operator=(Charge&& other) noexcept {
  std::swap(account_, other.account_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

Charge::~Charge() {
  if (account_ != nullptr) {
    account_->give_back(bytes_);
  }
}

void Charge::add(size_t bytes) {
  if (account_ != nullptr) {
    account_->take(bytes);
    bytes_ += bytes;
  }
}

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  std::swap(charge_, other.charge_);
  std::swap(block_, other.block_);
  std::swap(front_, other.front_);
  std::swap(size_, other.size_);
  std::swap(charged_, other.charged_);
  std::swap(capacity_, other.capacity_);
  return *this;
}

Buffer::~Buffer() { std::free(block_); }

void Buffer::reallocate(size_t capacity) {
  void* moved = std::realloc(block_, front_ + capacity);
  if (moved == nullptr) {
    throw std::bad_alloc();
  }
  block_ = static_cast<char*>(moved);
  capacity_ = capacity;
}

void Buffer::reserve(size_t capacity, size_t aligned) {
  constexpr size_t kAlignment = alignof(std::max_align_t);
  front_ = kAlignment - aligned % kAlignment;
  reallocate(capacity);
}

// Pages that are not yet written take no memory, so the charge follows the size, a page at a time.
char* Buffer::extend(size_t bytes) {
  constexpr size_t kPage = 4096;
  const size_t size = size_ + bytes;
  if (size > charged_) {
    const size_t more = std::max(size - charged_, kPage);
    charge_.add(more);
    charged_ += more;
  }
  if (size > capacity_) {
    reallocate(std::max(charged_, capacity_ + capacity_ / 2));
  }
  return block_ + front_ + std::exchange(size_, size);
}

void Buffer::append(std::string_view piece) { piece.copy(extend(piece.size()), piece.size()); }

}  // namespace hexrun::serve
