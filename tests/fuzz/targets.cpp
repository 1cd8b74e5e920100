#include "targets.hpp"

#include <unistd.h>

#include <iostream>

#include "hexrun/sdk/protobuf.hpp"
#include "support/heap.hpp"

namespace hexrun::fuzz {
namespace {

/// The four formats differ in their seeds.
constexpr std::array<Target, 10> kTargets{{{"onnx", try_model},
                                           {"program_desc", try_model},
                                           {"paddle_json", try_model},
                                           {"naive_buffer", try_model},
                                           {"package", try_package},
                                           {"operator", try_operator},
                                           {"npy", try_npy},
                                           {"deployment", try_deployment},
                                           {"request", try_request},
                                           {"cache", try_cache}}};

constexpr int64_t kHeapBytes = 512 << 20;

}  // namespace

const Target& prepare(std::string_view name) {
  const auto* found = std::ranges::find(kTargets, name, &Target::name);
  expect(found != kTargets.end(), text("there is a target '", name, "'"));
  hxr_set_notice_sink([](void*, const char*) {}, nullptr);
  runtime();
  return *found;
}

bool attempt(const Target& target, std::string_view input) {
  try {
    const testing::HeapCap cap(kHeapBytes);
    target.run(input);
    return true;
  } catch (const Error& error) {
    expect(error.status() != HXR_ERROR_INTERNAL && error.status() != HXR_ERROR_DEVICE,
           text("the fault is the input's: ", error.what()));
  } catch (const std::bad_alloc&) {
    return false;
  }
  return false;
}

const Runtime& runtime() {
  static const Runtime loaded({.extras = {"opset-vision"}});
  return loaded;
}

const std::filesystem::path& scratch_folder() {
  static const struct Folder {
    Folder() { std::filesystem::create_directory(path); }
    ~Folder() { std::filesystem::remove_all(path); }
    std::filesystem::path path = std::filesystem::temp_directory_path() / text("fuzz-", getpid());
  } folder;
  return folder.path;
}

void expect(bool holds, std::string_view claim) {
  if (!holds) {
    std::cerr << "It does not hold that " << claim << '\n';
    std::abort();
  }
}

std::multimap<uint32_t, std::string_view> parts_of(std::string_view input) {
  using namespace sdk::protobuf;
  std::multimap<uint32_t, std::string_view> parts;
  try {
    for (pbf_reader message(input.data(), input.size()); message.next();) {
      const uint32_t number = message.tag();
      require(message.wire_type() == Wire::length_delimited, "a part holds no bytes");
      parts.emplace(number, view(message));
    }
  } catch (const protozero::exception& error) {
    fail(HXR_ERROR_USAGE, error.what());
  }
  return parts;
}

}  // namespace hexrun::fuzz
