#include "fpga/driver/driver.hpp"

#include <algorithm>
#include <utility>

#include "fpga/driver/encoding.hpp"

namespace hexrun::fpga {
namespace {

/// The engine counts as hung after this many of the transport's time slices with no progress. The
/// compiler's longest command takes about 50.
constexpr int kTimeoutSlices = 200;

constexpr size_t kPageBytes = 4096;
constexpr size_t kBurstBytes = kBurstLines * kLineBytes;
constexpr uint64_t kBusBytes = uint64_t{1} << 32;

std::string describe(uint32_t fault) {
  static const std::map<uint32_t, const char*> causes{
      {hxr::kFaultOpcode, "a command has an unknown opcode"},
      {hxr::kFaultField, "a command has a field that is not allowed"},
      {hxr::kFaultWait, "a command waits for a later one"},
      {hxr::kFaultReadRange, "a read would have left the engine's memory"},
      {hxr::kFaultWriteRange, "a write would have left the engine's memory"},
      {hxr::kFaultReadBus, "the bus refused a read"},
      {hxr::kFaultWriteBus, "the bus refused a write"},
      {hxr::kFaultAborted, "something else aborted the job"}};
  return causes.contains(fault) ? causes.at(fault) : text("the fault has the unknown code ", fault);
}

size_t megabytes(size_t bytes) { return (bytes + 999'999) / 1'000'000; }

}  // namespace

Driver::Driver(std::unique_ptr<Transport> transport)
    : transport_(std::move(transport)),
      size_(transport_->memory().size() / kPageBytes * kPageBytes) {
  if (transport_->read(hxr::kRegId) != hxr::kMagic) {
    fail(HXR_ERROR_DEVICE,
         "the device's registers are not those of Hexrun's engine; load the bitstream");
  }
  if (const uint32_t version = transport_->read(hxr::kRegVersion); version != hxr::kVersion) {
    fail(HXR_ERROR_DEVICE, "the engine has version ", version, ", but this plugin drives version ",
         hxr::kVersion, "; rebuild the bitstream");
  }
  const uint64_t address = transport_->bus_address();
  if (address % kPageBytes != 0 || address >= kBusBytes || size_ > kBusBytes - address ||
      size_ == kBusBytes) {
    fail(HXR_ERROR_DEVICE,
         "the engine's memory must start at a multiple of 4 KiB, and lie below 4 GiB");
  }
  stop();
}

std::shared_ptr<const size_t> Driver::store(std::span<const int8_t> bytes) {
  auto lock = reserve();
  const size_t needed = (bytes.size() / kBurstBytes + 1) * kBurstBytes;
  size_t top = size_;
  for (auto block = stored_.rbegin();
       block != stored_.rend() && top - block->first - block->second < needed; ++block) {
    top = block->first;
  }
  supported_if(top >= needed, "the weights do not fit the engine's ", megabytes(size_),
               " MB of memory");
  write(top - needed, bytes.size(), [&](int8_t* target) { std::ranges::copy(bytes, target); });
  const auto entry = stored_.emplace(top - needed, needed).first;
  lock.unlock();
  return {&entry->first, [this](const size_t* offset) {
            const std::lock_guard held(mutex_);
            stored_.erase(size_t{*offset});
          }};
}

// An engine that would not stop may still write, so its memory is not used again until it has.
std::unique_lock<std::mutex> Driver::reserve() {
  std::unique_lock lock(mutex_);
  stop();
  return lock;
}

void Driver::require_workspace(size_t bytes) const {
  const size_t room = stored_.empty() ? size_ : stored_.begin()->first;
  if (bytes > room) {
    fail(HXR_ERROR_MEMORY, "these shapes need ", megabytes(bytes),
         " MB of the engine's memory, but the ", "weights leave only ", room / 1'000'000,
         " MB; use a smaller batch, or give the engine more");
  }
}

void Driver::write(size_t offset, size_t bytes, const std::function<void(int8_t*)>& fill) {
  fill(transport_->memory().data() + offset);
  transport_->sync_to_device(offset, bytes);
}

const int8_t* Driver::read(size_t offset, size_t bytes) {
  transport_->sync_to_cpu(offset, bytes);
  return transport_->memory().data() + offset;
}

bool Driver::is_busy() { return (transport_->read(hxr::kRegStatus) & hxr::kStatusBusy) != 0; }

void Driver::stop() {
  for (int slices = 0; is_busy(); ++slices) {
    if (slices == kTimeoutSlices) {
      fail(HXR_ERROR_DEVICE, "the engine hangs and cannot be reset, since the bus does not answer",
           position());
    }
    transport_->write(hxr::kRegControl, hxr::kControlAbort);
    transport_->wait();
  }
}

std::string Driver::position() {
  return text(" (the engine had accepted ", transport_->read(hxr::kRegAccepted),
              " commands, and done ", transport_->read(hxr::kRegLoadsDone), " loads and ",
              transport_->read(hxr::kRegConvsDone), " convs)");
}

void Driver::await(const std::function<void(uint32_t)>& watch) {
  uint32_t done = 0;
  uint32_t counted = 0;
  for (int idle_slices = 0;; ++idle_slices) {
    transport_->wait();
    const bool has_ended = !is_busy();
    const uint32_t cycles = transport_->read(hxr::kRegCycles);
    cycles_ += cycles - std::exchange(counted, cycles);
    if (has_ended) {
      return;
    }
    const uint32_t convs = transport_->read(hxr::kRegConvsDone);
    const uint32_t now_done = convs + transport_->read(hxr::kRegLoadsDone);
    if (std::exchange(done, now_done) != now_done) {
      idle_slices = 0;
    } else if (idle_slices >= kTimeoutSlices) {
      fail(HXR_ERROR_DEVICE, "the engine made no progress, and was reset", position());
    }
    watch(convs);
  }
}

Counters Driver::run(size_t commands, const std::function<void(uint32_t)>& watch) {
  transport_->write(hxr::kRegMemBase, transport_->bus_address());
  transport_->write(hxr::kRegMemSize, size_);
  transport_->write(hxr::kRegCommands, commands);
  transport_->write(hxr::kRegIrqEnable, 1);
  transport_->write(hxr::kRegControl, hxr::kControlStart);
  try {
    await(watch);
  } catch (...) {
    stop();
    throw;
  }
  const uint32_t status = transport_->read(hxr::kRegStatus);
  transport_->write(hxr::kRegStatus, status);
  if (status != hxr::kStatusDone) {
    fail(HXR_ERROR_DEVICE, "the engine failed: ", describe(transport_->read(hxr::kRegFault)),
         position());
  }
  return {transport_->read(hxr::kRegCycles), transport_->read(hxr::kRegActiveCycles),
          transport_->read(hxr::kRegLoadStalls), transport_->read(hxr::kRegStoreStalls)};
}

}  // namespace hexrun::fpga
