#include "conform/generators/generators.hpp"

namespace hexrun::cli::conform {

Generators all_generators() {
  Generators all;
  for (const auto family :
       {elementwise_generators, movement_generators, indexing_generators, reduction_generators,
        window_generators, product_generators, pattern_generators, layer_generators}) {
    std::ranges::move(family(), std::back_inserter(all));
  }
  return all;
}

}  // namespace hexrun::cli::conform
