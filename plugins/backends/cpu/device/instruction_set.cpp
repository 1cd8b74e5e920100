#include "cpu/device/instruction_set.hpp"

#include "cpu/device/self_check.hpp"
#include "hexrun/sdk/host.hpp"

namespace hexrun::cpu {

const InstructionSet& choose_instruction_set(std::span<const InstructionSet> candidates) {
  const InstructionSet& plain = candidates.back();
  for (const InstructionSet& set : candidates) {
    if (!set.is_present()) {
      continue;
    }
    const auto faulty =
        set.is_tested ? std::nullopt : first_faulty_kernel(*set.kernels, *plain.kernels);
    if (!faulty) {
      return set;
    }
    sdk::notice("the ", set.name, " kernel '", *faulty,
                "' failed its self-check, so an older instruction set is used; please report "
                "this, with the CPU's name");
  }
  return plain;
}

std::span<const InstructionSet> instruction_sets_from(std::string_view name) {
  const std::span<const InstructionSet> all = instruction_sets();
  const auto named = std::ranges::find(all, name, &InstructionSet::name);
  if (named == all.end()) {
    std::vector<std::string_view> names(all.size());
    std::ranges::transform(all, names.begin(), &InstructionSet::name);
    fail(HXR_ERROR_USAGE, "the isa '", name, "' is none of ", join(names));
  }
  if (!named->is_present()) {
    fail(HXR_ERROR_DEVICE, "this CPU does not have ", name,
         "; leave out the option 'isa' to use the newest instruction set that it has");
  }
  return {named, all.end()};
}

}  // namespace hexrun::cpu
