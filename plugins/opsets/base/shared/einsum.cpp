// Einsum, as transposes, sums and matrix products, from left to right. No backend sees it.
#include <cctype>
#include <ranges>

#include "checks.hpp"

namespace hexrun::base {
namespace {

/// A letter for each axis. Those of an ellipsis are the codes from 1 up, counted from its end.
using Labels = std::string;

bool has(std::string_view labels, char label) { return labels.find(label) != Labels::npos; }

template <class Predicate>
Labels those_of(const Labels& labels, const Predicate& holds) {
  Labels found;
  std::ranges::copy_if(labels, std::back_inserter(found), holds);
  return found;
}

Labels labels_of(std::string_view written, int64_t ellipsis_rank) {
  Labels labels(written);
  if (const size_t dots = labels.find("..."); dots != Labels::npos) {
    labels.erase(dots, 3);
    for (int64_t code = 1; code <= ellipsis_rank; ++code) {
      labels.insert(dots, 1, static_cast<char>(code));
    }
  }
  require(
      std::ranges::count_if(written, [](unsigned char letter) { return !std::isalpha(letter); }) ==
          (written.find("...") != Labels::npos ? 3 : 0),
      "its equation has the term '", written, "'");
  return labels;
}

struct Factor {
  Shape axes_of(const Labels& some) const {
    Shape axes(some.size());
    std::ranges::transform(some, axes.begin(), [&](char label) { return labels.find(label); });
    return axes;
  }

  Term in_order(const Labels& order) const {
    return order == labels ? x : x.transposed(axes_of(order));
  }

  Term extents(const Labels& some) const {
    return x.apply("shape").gathered(0, x.list(axes_of(some)));
  }

  Term volume(const Labels& some) const { return extents(some).reduced("reduce_prod", Shape{0}); }

  /// Takes the diagonal of each label that it has twice, and sums over those that are not needed.
  Factor keeping(const Labels& needed) const {
    for (int64_t second = 0; second < std::ssize(labels); ++second) {
      if (const auto first = static_cast<int64_t>(labels.find(labels[second])); first < second) {
        return diagonal(first, second).keeping(needed);
      }
    }
    const Shape summed = axes_of(those_of(labels, [&](char label) { return !has(needed, label); }));
    return {summed.empty() ? x : x.reduced("reduce_sum", summed, false),
            those_of(labels, [&](char label) { return has(needed, label); })};
  }

  Factor diagonal(int64_t first, int64_t second) const {
    Shape order;
    Labels rest;
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (axis != first && axis != second) {
        order.push_back(axis);
        rest += labels[axis];
      }
    }
    const int64_t last = std::ssize(order);
    order.insert(order.end(), {first, second});
    const Term moved = x.transposed(order);
    const Term side = x.extent(first);
    return {moved.reshaped({moved.extents(0, last), side * side})
                .gathered(last, x.positions(first) * (side + 1)),
            rest + labels[first]};
  }

  int64_t extent(char label) const { return x.shape()[labels.find(label)]; }

  /// Broadcasts some labels' axes against the other factor's.
  Factor matching(const Factor& other, const Labels& some) const {
    const Labels order = those_of(labels, [&](char label) { return !has(some, label); }) + some;
    return {in_order(order).with("expand", other.extents(some)), order};
  }

  Term x;
  Labels labels;
};

/// A matrix product compares only the volumes of what it sums over. For one label that is enough,
/// unless an extent of 1 is to be broadcast.
bool needs_matching(const Factor& a, const Factor& b, const Labels& depth) {
  return std::ranges::any_of(depth, [&](char label) {
    const int64_t first = a.extent(label);
    const int64_t second = b.extent(label);
    return (first != second || !is_known(first)) && (depth.size() > 1 || first == 1 || second == 1);
  });
}

/// Labels that both have, and that are still needed, are a stack of matrices, and so broadcast.
Factor product(Factor a, Factor b, const Labels& needed) {
  const Labels stack =
      those_of(a.labels, [&](char one) { return has(b.labels, one) && has(needed, one); });
  const Labels depth =
      those_of(a.labels, [&](char one) { return has(b.labels, one) && !has(needed, one); });
  const Labels rows = those_of(a.labels, [&](char one) { return !has(b.labels, one); });
  const Labels columns = those_of(b.labels, [&](char one) { return !has(a.labels, one); });
  if (needs_matching(a, b, depth)) {
    a = a.matching(b, depth);
    b = b.matching(a, depth);
  }
  const Term left = a.in_order(stack + rows + depth)
                        .reshaped({a.extents(stack), a.volume(rows), a.volume(depth)});
  const Term right = b.in_order(stack + depth + columns)
                         .reshaped({b.extents(stack), b.volume(depth), b.volume(columns)});
  const Term matrices = left.with(depth.empty() ? "mul" : "matmul", right);
  return {matrices.reshaped(
              {matrices.extents(0, std::ssize(stack)), a.extents(rows), b.extents(columns)}),
          stack + rows + columns};
}

/// With no arrow: the ellipsis, and then the letters that come once, in the order of their codes.
std::string implicit_output(std::string_view terms) {
  std::string once = those_of(Labels(terms), [&](unsigned char letter) {
    return std::isalpha(letter) && std::ranges::count(terms, letter) == 1;
  });
  std::ranges::sort(once);
  return "..." + once;
}

Values lower_einsum(Node node, Builder builder) {
  const std::string equation =
      those_of(Labels(node.string("equation")), [](char letter) { return letter != ' '; });
  const size_t arrow = equation.find("->");
  const std::string terms = equation.substr(0, arrow);
  require(std::ranges::count(terms, ',') + 1 == std::ssize(node.inputs()), "its equation '",
          equation, "' is not for ", node.num_inputs(), " inputs");
  std::vector<Factor> factors;
  int64_t widest = 0;
  size_t start = 0;
  for (const Value input : node.inputs()) {
    const std::string term = terms.substr(start, terms.find(',', start) - start);
    start += term.size() + 1;
    const int64_t unnamed = input.rank() - std::ssize(labels_of(term, 0));
    factors.push_back({{builder, input}, labels_of(term, unnamed)});
    require(std::ssize(factors.back().labels) == input.rank(), "the term '", term,
            "' does not suit ", input.type());
    widest = std::max(widest, unnamed);
  }
  const Labels output = labels_of(
      arrow != Labels::npos ? equation.substr(arrow + 2) : implicit_output(terms), widest);

  Factor result = factors[0];
  for (size_t next = 1; next < factors.size(); ++next) {
    Labels later = output;
    std::ranges::for_each(factors | std::views::drop(next + 1),
                          [&](auto& one) { later += one.labels; });
    result = product(result.keeping(later + factors[next].labels),
                     factors[next].keeping(later + result.labels), later);
  }
  result = result.keeping(output);
  require(std::ranges::is_permutation(output, result.labels), "the output of its equation '",
          equation, "' has a letter twice, or one that no input has");
  return {result.in_order(output)};
}

}  // namespace

Ops einsum_ops() {
  return {{.name = "einsum",
           .inputs = {1, HXR_UNLIMITED},
           .attributes = "equation",
           .lower = lower_einsum}};
}

}  // namespace hexrun::base
