#include "cpu/instruction_set.hpp"

#include "cpu/self_check.hpp"

namespace hexrun::cpu {

const InstructionSet& choose(std::span<const InstructionSet> candidates) {
  for (const InstructionSet& set : candidates) {
    if (!set.is_present()) {
      continue;
    }
    const auto faulty = set.is_proven
                            ? std::nullopt
                            : first_faulty_kernel(*set.kernels, *candidates.back().kernels);
    if (!faulty) {
      return set;
    }
    sdk::notice("the ", set.name, " kernel '", *faulty,
                "' failed its self-check, so an older instruction set is used; please report "
                "this, with the CPU's name");
  }
  return candidates.back();
}

const InstructionSet& choose(std::span<const InstructionSet> all, const sdk::DeviceConfig& config) {
  const auto option = config.options.find("isa");
  if (option == config.options.end()) {
    return choose(all);
  }
  const auto named = std::ranges::find(all, option->second, &InstructionSet::name);
  if (named == all.end()) {
    std::vector<std::string_view> names(all.size());
    std::ranges::transform(all, names.begin(), &InstructionSet::name);
    fail(HXR_ERROR_USAGE, "the isa '", option->second, "' is none of ", join(names));
  }
  if (!named->is_present()) {
    fail(HXR_ERROR_DEVICE, "this CPU does not have ", named->name);
  }
  return choose({named, all.end()});
}

}  // namespace hexrun::cpu
