// Turns workloads into the commands of one job, in the loop nest that `tiling.hpp` shows.
//
// The engine is a decoupled access/execute machine (Smith, "Decoupled Access/Execute Computer
// Architectures", ISCA 1982): LOADs and CONVs have a queue each, and each queue runs in order. The
// engine detects no hazards, so each command states how far the other queue must have come:
//
// - A CONV waits for the LOADs of its weights, its input and its residual (read after write).
// - A LOAD waits for the CONVs that write its source in memory (read after write), and for those
//   that still read the part of the on-chip buffer that it overwrites (write after read).
//
// Once a CONV starts, all the LOADs of earlier workloads are done. So it may overwrite their
// buffers in memory with no further wait.
#pragma once

#include "fpga/compiler/workload.hpp"
#include "hexrun/sdk/arena.hpp"

namespace hexrun::fpga {

/// A job as it lies in the device's memory: a stamp of the cycle counters for each workload, the
/// channels' constants, and the commands.
struct JobImage {
  /// A LOAD of a layer's weights, whose source counts from the first of them.
  struct Relocation {
    uint64_t command;
    uint64_t workload;
    hxr::Header header;
    hxr::Load load;
  };

  /// Points those LOADs to where the weights lie now, which may differ from process to process.
  void relocate(std::span<const Workload> workloads);

  std::vector<uint8_t> bytes;
  size_t commands = 0;         ///< The offset of the first command in `bytes`.
  std::vector<int64_t> convs;  ///< How many CONVs are done at the end of each workload.
  std::vector<Relocation> relocations;
};

/// `offset` is where the image will lie, and is a multiple of 64.
JobImage assemble(std::span<const Workload> workloads, const sdk::ArenaPlanner& arena,
                  size_t offset);

}  // namespace hexrun::fpga
