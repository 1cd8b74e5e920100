// Writes a partition, or the graph around one node, for a worker.
//
// Values are numbered as they come, and a tensor that is left out is kNoValue. In order:
//   inputs     a list of values
//   constants  a list of values, whose elements the worker asks for when it needs them
//   nodes      a list of (domain, op, version, name, attributes, inputs' numbers, a list of values)
//   outputs    their numbers
// A value is its name, its type and its calibrated range.
#pragma once

#include "hexrun/sdk/graph.hpp"
#include "proxy/wire/message.hpp"

namespace hexrun::isolation {

struct WrittenGraph {
  Writer message;
  std::vector<sdk::Value> values;  ///< By their numbers, which are their ids in the worker.
};

WrittenGraph write_partition(const sdk::Graph& partition);

/// The nearest nodes, as `hxr_backend.supports` promises. Whatever a node beyond them reads is an
/// output, so that no backend takes it for a value that it could fuse away.
WrittenGraph write_surroundings(sdk::Node node);

}  // namespace hexrun::isolation
