// Stands in for libxpurt, with XPU_CARDS cards and the major version XPU_VERSION. Its pointers
// cannot be read through, work waits in a queue, and it aborts at whatever the vendor's would not
// bear.
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <map>
#include <sstream>
#include <vector>

#include "card.hpp"

namespace {

std::map<uintptr_t, std::vector<char>> blocks;
uintptr_t next_address = uintptr_t{1} << 62;
std::vector<std::function<void()>> queue;
thread_local bool has_card = false;

int setting(const char* name, int otherwise) {
  const char* given = std::getenv(name);
  return given != nullptr ? std::stoi(given) : otherwise;
}

void insist(bool holds, const char* rule) {
  if (!holds) {
    static_cast<void>(std::fprintf(stderr, "double: %s\n", rule));
    std::abort();
  }
}

}  // namespace

void* card::translate(const void* pointer, size_t bytes) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  const auto after = blocks.upper_bound(address);
  insist(after != blocks.begin(), "the pointer is not the card's");
  auto& [start, block] = *std::prev(after);
  insist(address + bytes <= start + block.size(), "the range is not allocated");
  return block.data() + (address - start);
}

void card::defer(std::function<void()> work) {
  insist(has_card, "this thread has chosen no card");
  queue.push_back(std::move(work));
}

int card::fault_of(const std::string& function) {
  static std::map<std::string, int> calls;
  const char* given = std::getenv("XPU_FAULT");
  std::string named;
  int first = 0;
  int result = 0;
  std::istringstream(given != nullptr ? given : "") >> named >> first >> result;
  return named == function && ++calls[function] >= first ? result : 0;
}

extern "C" {

int xpu_get_runtime_version(uint32_t* major, uint32_t* minor) {
  *major = setting("XPU_VERSION", 4);
  *minor = 0;
  return 0;
}

int xpu_device_count(int* count) {
  *count = setting("XPU_CARDS", 1);
  return card::fault_of(__func__);
}

int xpu_device_get_attr(uint64_t* value, int attribute, int device) {
  *value = attribute == 4 ? 2 + device : 999;
  return 0;
}

int xpu_set_device(int device) {
  has_card = device < setting("XPU_CARDS", 1);
  return has_card ? 0 : -701;
}

int xpu_malloc(void** memory, uint64_t bytes, int kind) {
  insist(has_card && kind == 0 && bytes > 0, "a bad allocation");
  if (const int fault = card::fault_of(__func__)) {
    return fault;
  }
  blocks[next_address].assign(bytes, -1);
  std::memcpy(memory, &next_address, sizeof next_address);
  next_address += (bytes / 4096 + 2) * 4096;
  return 0;
}

int xpu_free(void* memory) {
  insist(queue.empty(), "a free while work is queued");
  insist(blocks.erase(reinterpret_cast<uintptr_t>(memory)) == 1, "a bad free");
  return 0;
}

/// A fault of 1 changes a byte, and says nothing.
int xpu_memcpy(void* to, const void* from, uint64_t bytes, int kind) {
  insist(has_card && queue.empty(), "a copy while work is queued");
  to = kind == 0 ? to : card::translate(to, bytes);
  std::memcpy(to, kind == 1 ? from : card::translate(from, bytes), bytes);
  const int fault = card::fault_of(__func__);
  *static_cast<char*>(to) += fault == 1 ? 1 : 0;
  return fault == 1 ? 0 : fault;
}

int xpu_wait(void* stream) {
  insist(stream == nullptr, "there is only the default stream");
  const int fault = queue.empty() ? 0 : card::fault_of(__func__);
  for (size_t i = 0; fault == 0 && i < queue.size(); ++i) {
    queue[i]();
  }
  queue.clear();
  return fault;
}
}
