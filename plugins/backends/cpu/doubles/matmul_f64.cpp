// `matmul` in f64, which models use for geometry and for exact sums of integers. A task is a block
// of one matrix of C. It packs one panel of B at a time, which the first-level cache holds.
#include "cpu/copy/copy.hpp"
#include "cpu/doubles/kernels.hpp"
#include "cpu/plan/operator_table.hpp"
#include "cpu/runtime/cancellation.hpp"

namespace hexrun::cpu {
namespace {

class DoubleMatMul {
 public:
  /// A and C have contiguous rows, and all three have C's batch axes.
  DoubleMatMul(Planner& planner, const View& a, const View& b, const View& c)
      : kernels_(planner.kernels()),
        a_(a),
        b_(b),
        c_(c),
        row_axis_(c.shape.size() - 2),
        batch_(Dims(c.shape).first(row_axis_), {a.strides, b.strides, c.strides}),
        blocks_{divide_up(c.shape[row_axis_], kBlockRows),
                divide_up(c.shape.back(), kBlockColumns)} {
    planner.reserve_scratch(kBlockDepth * kernels_.doubles->nr * int64_t{sizeof(double)});
  }

  void operator()(const Frame& frame) const {
    const int64_t per_matrix = blocks_.rows * blocks_.columns;
    sdk::parallel_for(batch_.count() * per_matrix, [&](int64_t task, size_t thread) {
      const int64_t column = task % blocks_.columns * kBlockColumns;
      multiply(frame, batch_.offsets(task / per_matrix),
               part_of(c_.shape[row_axis_], task % per_matrix / blocks_.columns, blocks_.rows),
               {column, std::min(column + kBlockColumns, c_.shape.back())},
               reinterpret_cast<double*>(frame.scratch(thread)));
    });
  }

 private:
  static constexpr int64_t kBlockRows = 144;
  static constexpr int64_t kBlockColumns = 128;
  static constexpr int64_t kBlockDepth = 256;

  void multiply(const Frame& frame, const sdk::LoopNest<3>::Offsets& matrix, Range rows,
                Range columns, double* panel) const {
    const int64_t nr = kernels_.doubles->nr;
    const int64_t a_stride = a_.strides[row_axis_];
    const int64_t c_stride = c_.strides[row_axis_];
    const double* a = frame.data<double>(a_) + matrix[0] + rows.begin * a_stride;
    double* c = frame.data<double>(c_) + matrix[2] + rows.begin * c_stride;
    for (int64_t row = 0; row < rows.size(); ++row) {
      std::fill_n(c + row * c_stride + columns.begin, columns.size(), 0);
    }
    for (int64_t k = 0; k < a_.shape.back(); k += kBlockDepth) {
      const int64_t depth = std::min(kBlockDepth, a_.shape.back() - k);
      for (int64_t column = columns.begin; column < columns.end; column += nr) {
        const int64_t width = std::min(nr, columns.end - column);
        double* b = frame.data<double>(b_) + matrix[1] + k * b_.strides[row_axis_] +
                    column * b_.strides.back();
        std::fill_n(panel, width < nr ? depth * nr : 0, 0);
        copy_matrix(kernels_, sizeof(double), {depth, width},
                    {b, b_.strides[row_axis_], b_.strides.back()}, {panel, nr, 1});
        kernels_.doubles->multiply_add({rows.size(), width}, depth, {a + k, a_stride}, panel,
                                       {c + column, c_stride});
      }
      poll_cancellation(rows.size() * columns.size() * depth);
    }
  }

  const Kernels& kernels_;
  View a_;
  View b_;
  View c_;
  size_t row_axis_;
  sdk::LoopNest<3> batch_;
  Extent blocks_;
};

Operation compile_double_matmul(Compiler& compiler, Node node) {
  compiler.keep_inputs(node);
  return [op = base::MatMul(node)](Planner& planner) {
    const View a = planner.contiguous(op.a(), row_major(op.a().rank()));
    const View b = planner.view(op.b());
    const View c = planner.produce(op.output(), row_major(op.output().rank()));
    const auto batched = [&](const View& operand) {
      Axes shape = c.shape;
      std::ranges::copy(Dims(operand.shape).last(2), shape.end() - 2);
      return operand.broadcast_to(shape);
    };
    planner.add_step("f64 gemm", {a, b, c}, DoubleMatMul(planner, batched(a), batched(b), c));
  };
}

}  // namespace

OperatorRows double_operators() {
  return {{OpKind::kMatMul, compile_double_matmul, nullptr, HXR_F64}};
}

}  // namespace hexrun::cpu
