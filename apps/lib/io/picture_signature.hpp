// Tells a picture's file from any other by its first bytes, so that a video is not read whole.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace hexrun {

/// `is_picture` looks at no more than these.
inline constexpr size_t kPictureSignatureBytes = 18;

/// Whether a file starts as one that the operator `vision.decode` reads. It may still be damaged.
inline bool is_picture(std::string_view first_bytes) {
  using namespace std::string_view_literals;
  // A '?' stands for any byte. BMP's two letters could start a text, so the zeros in the size of
  // its second header count too.
  constexpr std::array kSignatures{
      "\x89PNG"sv, "\xff\xd8\xff"sv, "II*\0"sv,        "MM\0*"sv,
      "II+\0"sv,   "MM\0+"sv,        "RIFF????WEBP"sv, "BM?????????????\0\0\0"sv};
  return std::ranges::any_of(kSignatures, [&](std::string_view signature) {
    return std::ranges::equal(
        signature, first_bytes.substr(0, signature.size()),
        [](char wanted, char given) { return wanted == '?' || wanted == given; });
  });
}

}  // namespace hexrun
