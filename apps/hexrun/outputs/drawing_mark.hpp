// Tells what --draw wrote from the user's own pictures, where both lie under a job's folder.
#pragma once

#include "hexrun/error.hpp"
#include "lib/io/files.hpp"

namespace hexrun::cli {

/// The mark is a PNG chunk: its length, its type, a keyword with its text, and the CRC-32 of all
/// but the first.
inline constexpr std::string_view kDrawingMark("\0\0\0\x0ftEXtSoftware\0Hexrun\x62\x79\xda\x06",
                                               27);

/// The mark follows the PNG's signature and its IHDR chunk, which must come first.
inline constexpr size_t kDrawingMarkOffset = 33;

inline std::string marked_as_drawing(std::string png) {
  png.insert(kDrawingMarkOffset, kDrawingMark);
  return png;
}

/// Returns false for a file that cannot be read.
inline bool is_drawing(const std::filesystem::path& file) {
  static_assert(kDrawingMarkOffset + kDrawingMark.size() <= kFileStartBytes);
  try {
    return read_file(file, [](std::string_view) { return false; }).find(kDrawingMark) ==
           kDrawingMarkOffset;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace hexrun::cli
