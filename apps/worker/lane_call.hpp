// The worker's end of `hxr_call`: tensors in a lane's memory, and the rest kept for the reply.
#pragma once

#include <functional>
#include <list>

#include "hexrun/abi/call.h"
#include "ir/tensor.hpp"
#include "proxy/wire/message.hpp"
#include "proxy/wire/protocol.hpp"

namespace hexrun::isolation {

/// Gathers the units that a backend lists or records.
class Units {
 public:
  void add(const hxr_unit* foreign) noexcept;
  void write(Writer& reply) const { reply.put(count_, fields_); }

 private:
  size_t count_ = 0;
  Writer fields_;
};

class LaneCall : public hxr_call {
 public:
  /// Reads what follows the size of the memory in a request to run, and waits for the inputs.
  LaneCall(Reader& request, std::byte* memory, core::Tensors input_types,
           core::Tensors output_types);

  LaneCall(const LaneCall&) = delete;
  LaneCall& operator=(const LaneCall&) = delete;

  /// Lets the backend read and make buffers. `find` gives one that an earlier run has kept.
  void use_buffers(const std::function<core::Tensor(Id)>& find);

  /// `hold` is given each output that the backend has kept, with the proxy's name for it.
  void write(Writer& reply, const std::function<void(Id, const core::Tensor&)>& hold) const;

 private:
  static int32_t is_cancelled(const hxr_call* call);
  static void record(const hxr_call* call, const hxr_unit* unit);
  static hxr_status allocate(const hxr_call* call, size_t index, const hxr_tensor* type,
                             const hxr_tensor** output);

  const RunHeader* header_;
  core::Tensors inputs_;
  core::Tensors outputs_;
  std::vector<const hxr_tensor*> input_pointers_;
  std::vector<const hxr_tensor*> output_pointers_;
  mutable std::list<std::pair<size_t, core::Tensor>> made_;  ///< With their indices.
  std::vector<Id> input_ids_;
  std::vector<Id> output_ids_;
  mutable core::Tensors kept_;  ///< By output. Those that are not kept are absent.
  mutable Units units_;
};

}  // namespace hexrun::isolation
