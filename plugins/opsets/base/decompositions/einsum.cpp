// Lowers `einsum` to transposes, reductions and batched matmuls. The equations are NumPy's.
//
// The operands are contracted in pairs, from left to right. Each operand first takes the diagonal
// of any label that it repeats, and sums over the labels that nothing else needs. The pair's labels
// then fall into four classes:
//
//   batch  in both, and needed later      K  in both, and not needed later
//   M      only in the left operand       N  only in the right operand
//
// and the contraction is one matmul, [batch..., M, K] × [batch..., K, N], with each class but the
// batch flattened into one axis. This scheme is known as transpose-transpose-GEMM-transpose.
#include <cctype>
#include <ranges>

#include "checks.hpp"

namespace hexrun::base {
namespace {

/// Holds a label for each axis. The axes of an ellipsis get the codes 1, 2 and so on, counted from
/// its end.
using Labels = std::string;

bool has_label(std::string_view labels, char label) { return labels.find(label) != Labels::npos; }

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
      "each term of the equation must be letters with at most one '...', but the term '", written,
      "' is not");
  return labels;
}

/// An operand, with the label of each of its axes.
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
    const Shape summed =
        axes_of(those_of(labels, [&](char label) { return !has_label(needed, label); }));
    return {summed.empty() ? x : x.reduced("reduce_sum", summed, false),
            those_of(labels, [&](char label) { return has_label(needed, label); })};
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
    const Labels order =
        those_of(labels, [&](char label) { return !has_label(some, label); }) + some;
    return {in_order(order).with("expand", other.extents(some)), order};
  }

  Term x;
  Labels labels;
};

/// Whether the contracted axes must be broadcast against each other first. A matmul compares only
/// the flattened K, which is enough for a single label unless its dimension is 1 on one side.
bool needs_matching(const Factor& a, const Factor& b, const Labels& contracted) {
  return std::ranges::any_of(contracted, [&](char label) {
    const int64_t first = a.extent(label);
    const int64_t second = b.extent(label);
    return (first != second || !is_known(first)) &&
           (contracted.size() > 1 || first == 1 || second == 1);
  });
}

/// Contracts two operands by one batched matmul, whose batch axes are broadcast.
Factor contract(Factor a, Factor b, const Labels& needed) {
  const Labels batch = those_of(
      a.labels, [&](char one) { return has_label(b.labels, one) && has_label(needed, one); });
  const Labels contracted = those_of(
      a.labels, [&](char one) { return has_label(b.labels, one) && !has_label(needed, one); });
  const Labels rows = those_of(a.labels, [&](char one) { return !has_label(b.labels, one); });
  const Labels columns = those_of(b.labels, [&](char one) { return !has_label(a.labels, one); });
  if (needs_matching(a, b, contracted)) {
    a = a.matching(b, contracted);
    b = b.matching(a, contracted);
  }
  const Term left = a.in_order(batch + rows + contracted)
                        .reshaped({a.extents(batch), a.volume(rows), a.volume(contracted)});
  const Term right = b.in_order(batch + contracted + columns)
                         .reshaped({b.extents(batch), b.volume(contracted), b.volume(columns)});
  const Term matrices = left.with(contracted.empty() ? "mul" : "matmul", right);
  return {matrices.reshaped(
              {matrices.extents(0, std::ssize(batch)), a.extents(rows), b.extents(columns)}),
          batch + rows + columns};
}

/// Returns the output of an equation with no arrow: the ellipsis, and then the letters that occur
/// once, in ASCII order.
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
  require(std::ranges::count(terms, ',') + 1 == std::ssize(node.inputs()), "the equation '",
          equation, "' must have a term for each of the ", node.num_inputs(), " inputs, but has ",
          std::ranges::count(terms, ',') + 1);
  std::vector<Factor> factors;
  int64_t widest = 0;
  size_t start = 0;
  for (const Value input : node.inputs()) {
    const std::string term = terms.substr(start, terms.find(',', start) - start);
    start += term.size() + 1;
    const int64_t unnamed = input.rank() - std::ssize(labels_of(term, 0));
    factors.push_back({{builder, input}, labels_of(term, unnamed)});
    require(std::ssize(factors.back().labels) == input.rank(), "the term '", term,
            "' must have a label for each axis of its input, which is ", input.type());
    widest = std::max(widest, unnamed);
  }
  const Labels output = labels_of(
      arrow != Labels::npos ? equation.substr(arrow + 2) : implicit_output(terms), widest);

  Factor result = factors[0];
  for (size_t next = 1; next < factors.size(); ++next) {
    Labels later = output;
    std::ranges::for_each(factors | std::views::drop(next + 1),
                          [&](auto& one) { later += one.labels; });
    result = contract(result.keeping(later + factors[next].labels),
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
