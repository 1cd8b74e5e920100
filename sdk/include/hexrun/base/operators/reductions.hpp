// Typed views of the `base` operators that reduce, scan, search or normalise along axes.
#pragma once

#include "hexrun/base/operators/operator_view.hpp"

namespace hexrun::base {

/// `reduce_sum`, `reduce_mean`, `reduce_prod`, `reduce_max` or `reduce_min`.
class Reduce : public OperatorView {
 public:
  explicit Reduce(sdk::Node node) : OperatorView(node, matches(node), "Reduce") {}
  static bool matches(sdk::Node node) {
    return base::is(node, OpKind::kReduceSum, OpKind::kReduceMean, OpKind::kReduceProd,
                    OpKind::kReduceMax, OpKind::kReduceMin);
  }

  sdk::Operand x() const { return operand(0); }
  Dims axes() const { return ints("axes"); }
  bool keep_dims() const { return flag("keep_dims"); }
};

/// `cum_sum`, `cum_prod` or `cum_log_sum_exp`.
class Cumulative : public OperatorView {
 public:
  explicit Cumulative(sdk::Node node) : OperatorView(node, matches(node), "Cumulative") {}
  static bool matches(sdk::Node node) {
    return base::is(node, OpKind::kCumSum, OpKind::kCumProd, OpKind::kCumLogSumExp);
  }

  sdk::Operand x() const { return operand(0); }
  int64_t axis() const { return integer("axis"); }
  bool exclusive() const { return flag("exclusive"); }
  bool reverse() const { return flag("reverse"); }
};

/// `arg_max`, which keeps the axis. With `smallest` it is arg-min.
class ArgMax : public OperatorView {
 public:
  explicit ArgMax(sdk::Node node) : OperatorView(node, matches(node), "ArgMax") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kArgMax); }

  sdk::Operand x() const { return operand(0); }
  int64_t axis() const { return integer("axis"); }
  bool smallest() const { return flag("smallest"); }
  bool last() const { return flag("last"); }
};

/// `top_k`, whose results are sorted.
class TopK : public OperatorView {
 public:
  explicit TopK(sdk::Node node) : OperatorView(node, matches(node), "TopK") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kTopK); }

  sdk::Operand x() const { return operand(0); }
  sdk::Operand count() const { return operand(1); }
  int64_t axis() const { return integer("axis"); }
  bool smallest() const { return flag("smallest"); }
  sdk::Value values() const { return output(0); }
  sdk::Value indices() const { return output(1); }
};

/// `non_zero`, whose output is sized by data.
class NonZero : public OperatorView {
 public:
  explicit NonZero(sdk::Node node) : OperatorView(node, matches(node), "NonZero") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kNonZero); }

  sdk::Operand x() const { return operand(0); }
};

/// `unique`, whose outputs are sized by data.
class Unique : public OperatorView {
 public:
  explicit Unique(sdk::Node node) : OperatorView(node, matches(node), "Unique") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kUnique); }

  sdk::Operand x() const { return operand(0); }
  bool sorted() const { return flag("sorted"); }
};

/// exp(x) / sum(exp(x)) along one axis.
class Softmax : public OperatorView {
 public:
  explicit Softmax(sdk::Node node) : OperatorView(node, matches(node), "Softmax") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kSoftmax); }

  sdk::Operand x() const { return operand(0); }
  int64_t axis() const { return integer("axis"); }
};

/// The logarithm of a softmax.
class LogSoftmax : public OperatorView {
 public:
  explicit LogSoftmax(sdk::Node node) : OperatorView(node, matches(node), "LogSoftmax") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kLogSoftmax); }

  sdk::Operand x() const { return operand(0); }
  int64_t axis() const { return integer("axis"); }
};

/// Layer norm with no scale or shift. With `keep_mean` it is RMS norm.
class LayerNorm : public OperatorView {
 public:
  explicit LayerNorm(sdk::Node node) : OperatorView(node, matches(node), "LayerNorm") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kLayerNorm); }

  sdk::Operand x() const { return operand(0); }
  Dims axes() const { return ints("axes"); }
  double epsilon() const { return real("epsilon"); }
  bool keep_mean() const { return flag("keep_mean"); }
};

}  // namespace hexrun::base
