// Groups a partition's nodes into units: a head, and a chain of elementwise nodes that the head's
// kernel runs on each result before it stores it.
#pragma once

#include "gpu/plan/params.hpp"
#include "hexrun/sdk/graph.hpp"

namespace hexrun::gpu {

using sdk::Node;
using sdk::Value;

struct Operator;

struct Chain {
  std::vector<Instruction> instructions;
  std::vector<Value> operands;  ///< For the slots from SLOT_CHAIN on.
};

struct Unit {
  const Operator* kind = nullptr;  ///< Null if the unit is a chain alone.
  Node head;
  float fill = 0;  ///< A pad's constant, which can be read only while the partition is compiled.
  Value start;     ///< What the chain is run on.
  Chain chain;
  Value result;
  std::vector<const hxr_node*> nodes;
};

/// In an order in which they can run. Unless `enabled`, each node is a unit.
std::vector<Unit> fuse(const sdk::Graph& graph, bool enabled);

}  // namespace hexrun::gpu
