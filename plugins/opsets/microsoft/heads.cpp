#include "heads.hpp"

#include <cmath>

namespace hexrun::microsoft {

Term split_heads(const Term& x, const Term& front, int64_t heads) {
  require(!is_known(x.shape()[2]) || x.shape()[2] % heads == 0, "cannot split ", x.type(), " into ",
          heads, " heads");
  const Term size =
      is_known(x.shape()[2]) ? x.count(x.shape()[2] / heads) : x.extent(2) / x.count(heads);
  return x.reshaped({front, x.count(heads), size}).transposed({0, 2, 1, 3});
}

Term merge_heads(const Term& y, const Term& front) {
  return y.transposed({0, 2, 1, 3}).reshaped({front, y.extent(1) * y.extent(3)});
}

ScaledQueries::ScaledQueries(Node node, const Term& given)
    : queries(given), scale(node.real("scale", 0)) {
  if (scale != 0) {
    return;
  }
  if (is_known(given.shape()[3])) {
    scale = 1 / std::sqrt(std::max<double>(given.shape()[3], 1));
  } else {
    scale = 1;
    queries = given / given.extent(3).as(HXR_F32).apply("sqrt").as(given.dtype());
  }
}

Term rotary_rows(const Term& cache, Value positions, bool is_interleaved) {
  const Term rows = cache.with("gather", positions, {{"axis", 0}, {"from_start_only", true}});
  return base::rotary_table(rows, is_interleaved);
}

}  // namespace hexrun::microsoft
