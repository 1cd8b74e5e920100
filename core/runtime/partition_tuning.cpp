#include "runtime/partition_tuning.hpp"

#include "base/boundary.hpp"
#include "base/deferred_exception.hpp"

namespace hexrun::core {
namespace {

struct PartitionTuner : hxr_tuner {
  static void pass_progress(const hxr_tuner* tuner, size_t done, size_t total) noexcept {
    const auto& self = *static_cast<const PartitionTuner*>(tuner);
    self.failure.attempt([&] { self.observer.on_progress(done, total); });
  }

  static void pass_unit(const hxr_tuner* tuner, const hxr_tuned_unit* unit) noexcept {
    const auto& self = *static_cast<const PartitionTuner*>(tuner);
    self.failure.attempt([&] { self.observer.on_tuned(self.partition, adopt(unit)); });
  }

  const Partition& partition;
  TuningObserver& observer;
  mutable DeferredException failure;
};

}  // namespace

void tune_partition(const Partition& partition, hxr_instance* instance, const Operands& inputs,
                    Tensors output_types, void* scratch, const RunContext& context) {
  const Device& device = *partition.device;
  if (device.backend->tune == nullptr) {
    return;
  }
  Call call(inputs, std::move(output_types), context.cancellation);
  call.scratch = scratch;
  const PartitionTuner tuner{
      {sizeof(hxr_tuner), PartitionTuner::pass_progress, PartitionTuner::pass_unit},
      partition,
      *context.tuning};
  device.call([&] { check(device.backend->tune(instance, &call, &tuner)); });
  tuner.failure.rethrow();
  if (device.cache->has_failed()) {
    fail(HXR_ERROR_USAGE, "the winners of ", device.info.name,
         " are lost, since the cache cannot be written");
  }
}

}  // namespace hexrun::core
