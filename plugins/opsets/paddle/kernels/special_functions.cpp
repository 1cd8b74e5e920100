// `lgamma`, `digamma` and `erfinv`, by Boost.Math. No short formula in `base` gives them.
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/erf.hpp>
#include <boost/math/special_functions/gamma.hpp>

#include "common/table.hpp"
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

namespace policies = boost::math::policies;

/// Gives NaN and infinities, and does not throw.
using Quiet = policies::policy<
    policies::domain_error<policies::ignore_error>, policies::pole_error<policies::ignore_error>,
    policies::overflow_error<policies::ignore_error>, policies::promote_double<false>>;

double log_gamma(double x) {
  const bool is_pole = x <= 0 && x == std::floor(x);
  if (!std::isfinite(x) || is_pole) {
    return std::isnan(x) ? x : HUGE_VAL;
  }
  return boost::math::lgamma(x, Quiet());
}

double digamma(double x) {
  if (x == 0) {
    return -1 / x;
  }
  return std::isfinite(x) ? boost::math::digamma(x, Quiet()) : std::sqrt(x);
}

double inverse_erf(double x) { return std::isnan(x) ? x : boost::math::erf_inv(x, Quiet()); }

Signature infer_special(const Operands& in) {
  return {{"Out", in.expect("X", HXR_F64, in.tensor("X").copy_shape())}};
}

void run_special(const Run& run) {
  static const std::map<std::string_view, double (*)(double)> functions{
      {"lgamma", log_gamma}, {"digamma", digamma}, {"erfinv", inverse_erf}};
  const std::string_view name = run.string("function");
  require(functions.contains(name),
          "the special function must be lgamma, digamma or erfinv, but is '", name, "'");
  const auto function = functions.at(name);
  const auto x = run.tensor("X").elements<const double>();
  auto values = base::tabulate(std::ssize(x), [&](int64_t i) { return function(x[i]); });
  run.emit("Out", {HXR_F64, run.tensor("X").shape(), values.data()});
}

}  // namespace

Ops special_functions_kernels() {
  return {kernel<infer_special, run_special>("special_function", 0)};
}

}  // namespace hexrun::paddle
