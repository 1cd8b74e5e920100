// What the proxy and its worker say to each other.
//
// The worker is started as `hexrun-worker VERSION THREADS BACKEND FILE...`, with a control socket
// on which it is sent descriptors: first a socket for services, and then a socket and shared memory
// for each lane. A lane carries one request at a time, and has a thread in the worker. The worker
// ends when the control socket closes.
//
// A request starts with its kind. A reply starts with a status, and then has the failure's message,
// reason and node, or else what is listed here. `graph_writer.hpp` describes a graph.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace hexrun::isolation {

inline constexpr const char* kWorkerProgram = "hexrun-worker";

/// Raise it with any change here. A host that outlives an upgrade starts the new worker.
inline constexpr const char* kVersion = "5";
inline constexpr int kControlSocket = 3;

/// The proxy's name for a program or an instance, a buffer, or the constants of a graph. 0 is none.
using Id = uint64_t;

/// From the proxy, on a lane.
enum class Request : uint8_t {
  kEnumerate,    ///< -> a list of (flags, name, description, why it is unavailable, GFLOP/s)
  kOpen,         ///< flags, name, a list of (key, value) -> the target
  kSupports,     ///< id, graph, the index of a node's first output
  kCompile,      ///< id, graph, has a blob, a list of its sections -> a list of units
  kInstantiate,  ///< id, the program's id, a tensor for each value
  /// id, size of the memory, is profiled, inputs, outputs, the ids of inputs that are the worker's
  /// buffers, ids for outputs that may be -> made outputs, the indices of kept ones, units
  kRun,
  kRead,     ///< a buffer's id -> its elements
  kRelease,  ///< id
  kClose,
};

/// From any thread of the worker.
enum class Service : uint8_t {
  kNotice,    ///< message
  kConstant,  ///< the graph's id, the value's index -> and then a message of the elements alone
  kLoad,      ///< key -> is a hit, entry
  kStore,     ///< key, entry
};

/// A lane's shared memory starts with this, and goes on with the tensors of a run.
struct alignas(64) RunHeader {
  std::atomic<bool> has_inputs;  ///< The request goes first, so the worker wakes during the copy.
  std::atomic<int32_t> cancelled;
  uint64_t iteration;
};

/// In place of the number of an input that is left out.
inline constexpr size_t kNoValue = SIZE_MAX;

/// In place of the offset of an output whose size depends on data. The reply carries those.
inline constexpr size_t kNotAllocated = 0;

}  // namespace hexrun::isolation
