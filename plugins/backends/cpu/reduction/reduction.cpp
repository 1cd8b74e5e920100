// Sums, means, products and extremes along any axes, and prefix scans along one.
#include "cpu/plan/operator_table.hpp"
#include "cpu/reduction/kernels.hpp"
#include "cpu/reduction/slabs.hpp"

namespace hexrun::cpu {
namespace {

template <class Row>
const Row& row_with(std::span<const Row> rows, OpKind op, hxr_dtype dtype) {
  return *std::ranges::find_if(rows,
                               [&](const Row& row) { return row.op == op && row.dtype == dtype; });
}

/// A mean is a sum, scaled.
Operation compile_reduction(Compiler& compiler, Node node) {
  const base::Reduce reduce(node);
  const Value x = compiler.keep(reduce.x());
  const bool is_mean = is(node, OpKind::kReduceMean);
  const ReductionRow& kernels =
      row_with(compiler.kernels().reduction->rows,
               is_mean ? OpKind::kReduceSum : base::op_kind(node), x.dtype());
  return [=, &kernels](Planner& planner) {
    Axes kept = planner.shape(x);
    for (const int64_t axis : reduce.axes()) {
      kept[axis] = 1;
    }
    const Slabs in = arrange_in_slabs(planner, planner.view(x), reduce.axes());
    const Slabs out = produce_slabs(planner, node.output(), kept, in, 1);
    const double scale = is_mean ? 1 / static_cast<double>(in.length()) : 1;
    planner.add_step("reduce", {in.view, out.view}, [=, &kernels](const Frame& frame) {
      for_each_strip(in, kMaxReducedColumns, [&](Range slabs, Range columns, size_t) {
        const void* from = in.at(frame, slabs.begin, columns.begin).address();
        void* to = out.at(frame, slabs.begin, columns.begin).address();
        if (in.inner() == 1) {
          kernels.reduce_rows({slabs.size(), in.length()}, {from, in.view.strides[0]}, scale, to);
        } else {
          kernels.reduce_columns({in.length(), columns.size()}, {from, in.view.strides[1]}, scale,
                                 to);
        }
      });
    });
  };
}

Operation compile_scan(Compiler& compiler, Node node) {
  const base::Cumulative scan(node);
  const Value x = compiler.keep(scan.x());
  const ScanRow& kernel =
      row_with(compiler.kernels().reduction->scans, base::op_kind(node), x.dtype());
  return [=, &kernel, exclusive = scan.exclusive()](Planner& planner) {
    Slabs in = arrange_in_slabs(planner, planner.view(x), Axes{scan.axis()});
    Slabs out = produce_slabs(planner, node.output(), planner.shape(x), in, in.length());
    if (scan.reverse()) {
      in.view = in.view.sliced(1, in.length() - 1, in.length(), -1);
      out.view = out.view.sliced(1, in.length() - 1, in.length(), -1);
    }
    planner.add_step("scan", {in.view, out.view}, [=, &kernel](const Frame& frame) {
      for_each_strip(in, kMaxScannedColumns, [&](Range slabs, Range columns, size_t) {
        for (int64_t slab = slabs.begin; slab < slabs.end; ++slab) {
          kernel.scan_columns({in.length(), columns.size()},
                              {in.at(frame, slab, columns.begin).address(), in.view.strides[1]},
                              exclusive,
                              {out.at(frame, slab, columns.begin).address(), out.view.strides[1]});
        }
      });
    });
  };
}

}  // namespace

OperatorRows reduction_operators(const Kernels& kernels) {
  OperatorRows rows{{OpKind::kReduceMean, compile_reduction, nullptr, HXR_F32},
                    {OpKind::kReduceMean, compile_reduction, nullptr, HXR_F64}};
  for (const ReductionRow& row : kernels.reduction->rows) {
    rows.push_back({row.op, compile_reduction, nullptr, row.dtype});
  }
  for (const ScanRow& row : kernels.reduction->scans) {
    rows.push_back({row.op, compile_scan, nullptr, row.dtype});
  }
  return rows;
}

}  // namespace hexrun::cpu
