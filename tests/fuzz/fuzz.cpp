// libFuzzer's entry points, for the target that HEXRUN_FUZZ_TARGET names.
#include <cstdlib>

#include "mutation.hpp"
#include "targets.hpp"

using namespace hexrun::fuzz;

namespace {

const Target* target = nullptr;

}  // namespace

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* name = std::getenv("HEXRUN_FUZZ_TARGET");
  target = &prepare(name != nullptr ? name : "");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  attempt(*target, {reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  if (target->run == try_operator) {
    return LLVMFuzzerMutate(data, size, most);
  }
  const auto blindly = [most](std::string& bytes) {
    const size_t before = std::min(bytes.size(), most);
    bytes.resize(std::min(before + 16, most));
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), before, bytes.size()));
  };
  std::string input(reinterpret_cast<const char*>(data), size);
  Mutator(seed, blindly).mutate(input);
  return input.copy(reinterpret_cast<char*>(data), most);
}
