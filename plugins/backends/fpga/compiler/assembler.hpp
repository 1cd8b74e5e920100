// Turns tasks into the commands of one job, with the waits that let loads overlap compute.
#pragma once

#include "fpga/compiler/task.hpp"
#include "hexrun/sdk/arena.hpp"

namespace hexrun::fpga {

/// A job as it lies in the device's memory: a stamp for each task, the channels' constants, and the
/// commands.
struct Image {
  std::vector<uint8_t> bytes;
  size_t commands = 0;         ///< Their offset in the bytes.
  std::vector<int64_t> convs;  ///< How many are done at the end of each task.
};

/// `offset` is where the image will lie, and is a multiple of 64.
Image assemble(std::span<const Task> tasks, const sdk::ArenaPlanner& arena, size_t offset);

}  // namespace hexrun::fpga
