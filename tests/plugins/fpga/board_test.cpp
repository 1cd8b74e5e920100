// The board's transport, on a folder of plain files that stands in for sysfs and /dev.
#include "fpga/board/board.hpp"

#include <gmock/gmock.h>

#include <fstream>

#include "fpga/driver/driver.hpp"
#include "support/test_model.hpp"

namespace hexrun::fpga {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

class FpgaBoard : public ::testing::Test {
 protected:
  FpgaBoard() {
    add_uio("uio0", "gpio", "0x41200000");
    add_uio("uio1", "hexrun-engine@43c10000", "0x43c10000");
    add_uio("uio7", "hexrun-engine", "0x0000000043c00000");
    put("dev/hexrun-dma0", std::string(8192, '\0'));
    put(buffer / "phys_addr", "0x000000001f100000\n");
    put(buffer / "size", "8192\n");
    put(buffer / "sync_for_cpu", "");
    put(buffer / "sync_for_device", "");
  }

  ~FpgaBoard() override { fs::remove_all(root); }

  void put(const fs::path& name, const std::string& contents) const {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << contents;
  }

  void add_uio(const fs::path& uio, const std::string& name, const std::string& address) const {
    put("sys/class/uio" / uio / "name", name + "\n");
    put("sys/class/uio" / uio / "maps/map0/addr", address + "\n");
    put("dev" / uio, std::string(4096, '\0'));
  }

  std::string contents(const fs::path& name) const {
    std::ifstream file(root / name);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  std::string failure_to_drive(size_t index) const {
    const auto drive = [&] { const Driver driver(open_board(find_boards(root).at(index))); };
    return testing::error_from(drive).what();
  }

  const fs::path root = fs::path(::testing::TempDir()) / text("hexrun-board-", getpid());
  const fs::path buffer = "sys/class/u-dma-buf/hexrun-dma0";
};

TEST_F(FpgaBoard, FindsEnginesByNameInTheOrderOfTheirAddresses) {
  const std::vector<Board> boards = find_boards(root);
  ASSERT_EQ(boards.size(), 2);
  EXPECT_EQ(boards[0].uio, "uio7");
  EXPECT_EQ(boards[1].uio, "uio1");
  EXPECT_TRUE(find_boards(root / "nowhere").empty());
}

TEST_F(FpgaBoard, MapsItsRegistersAndItsMemory) {
  const auto transport = open_board(find_boards(root)[0]);
  EXPECT_EQ(transport->bus_address(), 0x1f100000);
  ASSERT_EQ(transport->memory().size(), 8192);
  transport->memory().back() = 'z';
  transport->write(hxr::kRegCommands, 0x64636261);
  EXPECT_EQ(contents("dev/hexrun-dma0").back(), 'z');
  EXPECT_EQ(contents("dev/uio7").substr(0x1c, 4), "abcd");
  transport->wait();
  EXPECT_EQ(contents("dev/uio7").substr(0, 5), std::string("\1\0\0\0\0", 5));
}

TEST_F(FpgaBoard, RoundsASyncUpToSixteenBytes) {
  const auto transport = open_board(find_boards(root)[0]);
  transport->sync_to_device(0x80, 0x21);
  transport->sync_to_cpu(0x1000, 0x40);
  EXPECT_EQ(std::stoull(contents(buffer / "sync_for_device")), 0x00000080'00000035);
  EXPECT_EQ(std::stoull(contents(buffer / "sync_for_cpu")), 0x00001000'00000049);
}

TEST_F(FpgaBoard, SaysWhatIsWrong) {
  EXPECT_THAT(failure_to_drive(0), HasSubstr("load the bitstream"));
  EXPECT_THAT(failure_to_drive(1), HasSubstr("hexrun-dma1; load the module u-dma-buf"));
  open_board(find_boards(root)[0])->write(hxr::kRegId, hxr::kMagic);
  EXPECT_THAT(failure_to_drive(0), HasSubstr("has version 0"));
  open_board(find_boards(root)[0])->write(hxr::kRegVersion, hxr::kVersion);
  EXPECT_NO_THROW(Driver(open_board(find_boards(root)[0])));
  put(buffer / "phys_addr", "0x00000000fffff000\n");
  EXPECT_THAT(failure_to_drive(0), HasSubstr("below 4 GiB"));
  const auto held = open_board(find_boards(root)[0]);
  EXPECT_THAT(failure_to_drive(0), HasSubstr("another process is using uio7"));
  fs::remove(root / "dev/uio7");
  EXPECT_THAT(failure_to_drive(0), HasSubstr("uio7: No such file"));
}

}  // namespace
}  // namespace hexrun::fpga
