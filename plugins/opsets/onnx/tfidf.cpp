// TfIdfVectorizer, which counts the n-grams and skip-grams of lists of integers.
#include <map>

#include "common/table.hpp"
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

struct Lexicographic {
  bool operator()(Dims a, Dims b) const { return std::ranges::lexicographical_compare(a, b); }
};

using NgramPool =
    std::map<Dims, int64_t, Lexicographic, base::HostAllocator<std::pair<const Dims, int64_t>>>;

/// Maps each n-gram to its index in the output. The pool lists the 1-grams, then the 2-grams, and
/// so on.
NgramPool pool_of(Node node, base::Pacer& pacer) {
  const Dims pool = node.ints("pool_int64s");
  const Dims starts = node.ints("ngram_counts");
  const Dims places = node.ints("ngram_indexes");
  NgramPool grams;
  size_t next = 0;
  for (int64_t length = 1; length <= std::ssize(starts); ++length) {
    const int64_t end = length < std::ssize(starts) ? starts[length] : std::ssize(pool);
    require(starts[length - 1] >= 0 && starts[length - 1] <= end && end <= std::ssize(pool),
            "attribute 'ngram_counts' must be rising offsets into the pool of ", pool.size(),
            " numbers, but is ", starts);
    for (int64_t start = starts[length - 1]; start + length <= end; start += length) {
      require(next < places.size() && places[next] >= 0,
              "attribute 'ngram_indexes' needs an index of 0 or more for each n-gram of the pool, "
              "but has none for n-gram ",
              next);
      pacer.stop_if_cancelled_before(length);
      grams[pool.subspan(start, length)] = places[next++];
    }
  }
  return grams;
}

sdk::Types infer_counts(Node node, sdk::Inputs inputs) {
  const Dims places = node.ints("ngram_indexes");
  require(inputs[0].rank == 1 || inputs[0].rank == 2, "the input must have rank 1 or 2, but is ",
          inputs[0]);
  require(!places.empty(), "attribute 'ngram_indexes' must not be empty");
  require(std::ranges::max(places) < kMaxElements, "attribute 'ngram_indexes' must stay below ",
          kMaxElements, ", but holds ", std::ranges::max(places));
  require(node.integer("min_gram_length") > 0,
          "attribute 'min_gram_length' must be positive, but is ", node.integer("min_gram_length"));
  Shape shape = inputs[0].copy_shape();
  shape.back() = std::ranges::max(places) + 1;
  return {{HXR_F32, shape}};
}

void count_grams(Node node, const NgramPool& pool, Dims words, std::span<float> counts,
                 base::Pacer& pacer) {
  const int64_t longest =
      std::min(node.integer("max_gram_length"), std::ssize(node.ints("ngram_counts")));
  const int64_t most_skipped = std::min(node.integer("max_skip_count"), std::ssize(words));
  for (int64_t length = node.integer("min_gram_length"); length <= longest; ++length) {
    Shape gram(length);
    for (int64_t step = 1; step <= (length > 1 ? most_skipped + 1 : 1); ++step) {
      pacer.stop_if_cancelled_before(1);
      for (int64_t start = 0; start + (length - 1) * step < std::ssize(words); ++start) {
        pacer.stop_if_cancelled_before(length);
        std::ranges::generate(gram, [&, at = start - step]() mutable { return words[at += step]; });
        if (const auto found = pool.find(gram); found != pool.end()) {
          ++counts[found->second];
        }
      }
    }
  }
}

void run_counts(Node node, sdk::Call call) {
  const std::string_view mode = choice_of(node, "mode", {"TF", "IDF", "TFIDF"});
  base::Pacer pacer;
  const NgramPool pool = pool_of(node, pacer);
  const base::Indices given(call.input(0));
  const auto words = base::tabulate(call.input(0).size(), [&](int64_t i) { return given[i]; });
  const size_t length = call.input(0).shape().back();
  const size_t width = call.output().shape().back();
  const std::span<float> out = call.output().elements<float>();
  pacer.for_each(std::ssize(out), [&](int64_t i) { out[i] = 0; });
  for (size_t row = 0; row * width < out.size(); ++row) {
    pacer.stop_if_cancelled_before(1);
    count_grams(node, pool, Dims(words).subspan(row * length, length),
                out.subspan(row * width, width), pacer);
  }
  const std::span<const double> weights =
      node.has("weights") ? node.floats("weights") : std::span<const double>();
  pacer.for_each(mode != "TF" ? std::ssize(out) : 0, [&](size_t i) {
    const double weight = i % width < weights.size() ? weights[i % width] : 1;
    out[i] = static_cast<float>(weight * (mode == "IDF" ? std::min(out[i], 1.0F) : out[i]));
  });
}

}  // namespace

Ops tfidf_ops() {
  return {{.name = "TfIdfVectorizer",
           .since = 9,
           .attributes = "max_gram_length max_skip_count min_gram_length mode ngram_counts "
                         "ngram_indexes pool_int64s weights",
           .infer = infer_counts,
           .run = run_counts}};
}

}  // namespace hexrun::onnx
