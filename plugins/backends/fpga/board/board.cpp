#include "fpga/board/board.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <iomanip>
#include <map>
#include <thread>

#include "hexrun/error.hpp"

namespace hexrun::fpga {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kNodeName = "hexrun-engine";
constexpr size_t kRegisterBytes = 4096;
constexpr int kSliceMilliseconds = 10;

/// u-dma-buf's codes.
enum Direction : uint8_t { kToDevice = 1, kFromDevice = 2 };

/// sysfs writes hexadecimal numbers with `0x`, and others in decimal.
uint64_t number_in(const fs::path& path) {
  uint64_t number = 0;
  if (!(std::ifstream(path) >> std::setbase(0) >> number)) {
    fail(HXR_ERROR_DEVICE, "cannot read a number from ", path.string());
  }
  return number;
}

class File {
 public:
  File(fs::path path, int flags)
      : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC)) {
    check(descriptor_ >= 0, "open");
  }
  File(const File&) = delete;
  ~File() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

  void check(bool has_worked, const char* action) const {
    if (!has_worked) {
      const std::string cause = std::generic_category().message(errno);
      fail(HXR_ERROR_DEVICE, "cannot ", action, " ", path_.string(), ": ", cause);
    }
  }

  std::shared_ptr<void> map(size_t bytes) const {
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0);
    check(memory != MAP_FAILED, "map");
    return {memory, [bytes](void* mapped) { munmap(mapped, bytes); }};
  }

 private:
  fs::path path_;
  int descriptor_;
};

class BoardTransport : public Transport {
 public:
  // The buffer is opened without O_SYNC, since an uncached mapping faults in `memset` on arm64.
  BoardTransport(const Board& board, const fs::path& attributes)
      : uio_(board.root / "dev" / board.uio, O_RDWR),
        buffer_(board.root / "dev" / board.buffer, O_RDWR),
        for_device_(attributes / "sync_for_device", O_WRONLY),
        for_cpu_(attributes / "sync_for_cpu", O_WRONLY),
        address_(number_in(attributes / "phys_addr")),
        size_(number_in(attributes / "size")) {
    if (flock(uio_.descriptor(), LOCK_EX | LOCK_NB) != 0) {
      fail(HXR_ERROR_DEVICE, "another process is using ", board.uio);
    }
    registers_ = uio_.map(kRegisterBytes);
    memory_ = buffer_.map(size_);
  }

  uint32_t read(hxr::Register address) override { return *at(address); }

  void write(hxr::Register address, uint32_t value) override {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    *at(address) = value;
  }

  std::span<int8_t> memory() override { return {static_cast<int8_t*>(memory_.get()), size_}; }
  uint64_t bus_address() const override { return address_; }

  void sync_to_device(size_t offset, size_t bytes) override {
    sync(for_device_, kToDevice, offset, bytes);
  }

  void sync_to_cpu(size_t offset, size_t bytes) override {
    sync(for_cpu_, kFromDevice, offset, bytes);
  }

  // The kernel masks the interrupt each time that it fires. It is a level, so none can be missed.
  void wait() override {
    uint32_t word = 1;
    uio_.check(::write(uio_.descriptor(), &word, sizeof word) == sizeof word,
               "enable the interrupt of");
    pollfd request{.fd = uio_.descriptor(), .events = POLLIN};
    const int events = poll(&request, 1, kSliceMilliseconds);
    if (events < 0) {  // A signal must not shorten the slice.
      std::this_thread::sleep_for(std::chrono::milliseconds(kSliceMilliseconds));
    } else if (events > 0) {
      uio_.check(::read(uio_.descriptor(), &word, sizeof word) == sizeof word,
                 "read the interrupt of");
    }
  }

 private:
  volatile uint32_t* at(hxr::Register address) const {
    return static_cast<volatile uint32_t*>(registers_.get()) + address / sizeof(uint32_t);
  }

  /// The request's four lowest bits hold the direction and a 1, so its size is a multiple of 16.
  static void sync(const File& file, Direction direction, uint64_t offset, uint64_t bytes) {
    if (bytes > 0) {
      const uint64_t request = offset << 32 | (bytes + 15) / 16 * 16 | direction << 2 | 1;
      const std::string line = text(request, "\n");
      file.check(::write(file.descriptor(), line.data(), line.size()) == std::ssize(line), "write");
    }
  }

  File uio_;
  File buffer_;
  File for_device_;
  File for_cpu_;
  uint64_t address_;
  size_t size_;
  std::shared_ptr<void> registers_;
  std::shared_ptr<void> memory_;
};

}  // namespace

// UIO's numbers follow the order of probing. Some kernels leave the node's address in its name.
std::vector<Board> find_boards(const fs::path& root) {
  std::map<uint64_t, std::string> by_address;
  std::error_code missing;
  for (const fs::path& entry : fs::directory_iterator(root / "sys/class/uio", missing)) {
    std::string name;
    std::ifstream(entry / "name") >> name;
    if (name.substr(0, name.find('@')) == kNodeName) {
      by_address[number_in(entry / "maps/map0/addr")] = entry.filename();
    }
  }
  std::vector<Board> boards;
  for (const auto& [address, uio] : by_address) {
    boards.push_back({root, uio, text("hexrun-dma", boards.size())});
  }
  return boards;
}

std::unique_ptr<Transport> open_board(const Board& board) {
  const fs::path attributes = board.root / "sys/class/u-dma-buf" / board.buffer;
  if (std::error_code missing; !fs::exists(attributes, missing)) {
    fail(HXR_ERROR_DEVICE, "there is no ", attributes.string(), "; load the module u-dma-buf");
  }
  return std::make_unique<BoardTransport>(board, attributes);
}

}  // namespace hexrun::fpga
