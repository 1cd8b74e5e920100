#include "cpu/device/self_check.hpp"

#include <algorithm>
#include <cmath>

#include "cpu/device/trials.hpp"

namespace hexrun::cpu {
namespace {

bool nearly_equal(float a, float b) {
  return a == b || (std::isnan(a) && std::isnan(b)) ||
         std::abs(a - b) <= 1e-5F * (std::abs(b) + 0.1F);
}

/// All of the output is compared, so a write beyond the extent shows too.
bool agrees(const Trial& trial, const Kernels& tried, const Kernels& plain) {
  int variant = 0;
  for (const Extent extent : trial.extents) {
    std::vector<float> got(std::max(extent.rows + 1, kTrialRows) * kTrialStride);
    std::vector<float> wanted(got.size());
    trial.run(tried, {extent, variant, {got.data(), kTrialStride}});
    trial.run(plain, {extent, variant, {wanted.data(), kTrialStride}});
    if (!std::ranges::equal(got, wanted, nearly_equal)) {
      return false;
    }
    ++variant;
  }
  return true;
}

}  // namespace

std::optional<std::string> first_faulty_kernel(const Kernels& tried, const Kernels& plain) {
  for (const Trial& trial : trials_of(tried)) {
    if (!agrees(trial, tried, plain)) {
      return trial.kernel;
    }
  }
  return std::nullopt;
}

}  // namespace hexrun::cpu
