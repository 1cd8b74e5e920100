#include "diagnostics/memory_guards.hpp"

namespace hexrun::core {
namespace {

constexpr size_t kRedZoneBytes = 1024;

/// As a float this is a NaN, so an output that the backend never wrote shows too.
constexpr std::byte kPoison{0xFF};

class MemoryGuards : public CallMonitor {
 public:
  Tensor allocate_output(const Tensor& type, size_t index) override {
    return allocate_guarded(type, text("output ", index));
  }

  void before_call(hxr_call& call, size_t scratch_bytes) override {
    for (size_t i = 0; i < call.num_inputs; ++i) {
      const TensorView input = *call.inputs[i];
      if (input.data != nullptr) {
        watch({}, {static_cast<const std::byte*>(input.data), input.bytes()},
              text("the backend wrote to input ", i));
      }
    }
    call.scratch = allocate_guarded(bytes_type(scratch_bytes), "the scratch memory").data;
  }

  void after_call() const override {
    for (const Region& region : regions_) {
      if (!std::ranges::equal(region.bytes, region.original)) {
        fail(HXR_ERROR_INTERNAL, region.fault);
      }
    }
  }

 private:
  struct Region {
    Tensor owner;  ///< Keeps the bytes alive.
    std::span<const std::byte> bytes;
    std::vector<std::byte> original;
    std::string fault;  ///< The message, should the bytes change.
  };

  static Tensor bytes_type(size_t count) {
    const Shape size{static_cast<int64_t>(count)};
    const TensorView type(HXR_U8, size);
    return Tensor::borrow(&type);
  }

  Tensor allocate_guarded(const Tensor& type, const std::string& what) {
    const Tensor block = bytes_type(type.bytes() + 2 * kRedZoneBytes).allocated();
    const std::span all(static_cast<std::byte*>(block.data), block.bytes());
    std::ranges::fill(all, kPoison);
    watch(block, all.first(kRedZoneBytes), text("the backend wrote before the start of ", what));
    watch(block, all.last(kRedZoneBytes), text("the backend wrote beyond the end of ", what));
    return type.with({block.owner(), &all[kRedZoneBytes]});
  }

  void watch(const Tensor& owner, std::span<const std::byte> bytes, std::string fault) {
    regions_.push_back({owner, bytes, {bytes.begin(), bytes.end()}, std::move(fault)});
  }

  std::vector<Region> regions_;
};

}  // namespace

std::unique_ptr<CallMonitor> make_memory_guards() { return std::make_unique<MemoryGuards>(); }

}  // namespace hexrun::core
