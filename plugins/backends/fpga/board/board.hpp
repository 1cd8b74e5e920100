// An engine on a Linux board: its registers and interrupt through UIO, and its memory through
// u-dma-buf. `hexrun.dtso` gives both their names.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "fpga/driver/transport.hpp"

namespace hexrun::fpga {

struct Board {
  std::filesystem::path root;  ///< The folder that holds `sys` and `dev`.
  std::string uio;             ///< Such as "uio3".
  std::string buffer;          ///< Such as "hexrun-dma0".
};

/// Returns the boards in the order of their registers' addresses. It reads only sysfs, since
/// touching the registers of a fabric that has no bitstream can hang a board.
std::vector<Board> find_boards(const std::filesystem::path& root = "/");

/// Fails if another process has it open.
std::unique_ptr<Transport> open_board(const Board& board);

}  // namespace hexrun::fpga
