// `scatter_elements`, `scatter_nd` and `update_slice`, which write updates into a copy of a tensor.
// The updates of one element are applied in order, so each thread owns a part of the output.
#include "common/scatter_reduction.hpp"
#include "cpu/copy/copy.hpp"
#include "cpu/movement/indices.hpp"
#include "cpu/plan/operator_table.hpp"
#include "cpu/runtime/cancellation.hpp"

namespace hexrun::cpu {
namespace {

using base::ScatterReduction;

/// A run of updates. Update i goes to `target[i * stride]` or, if there are indices, that many
/// steps further on.
struct UpdateRun {
  void* target;
  const void* updates;
  int64_t count;
  int64_t stride = 1;

  const base::Indices* indices = nullptr;
  int64_t first_index = 0;
  int64_t extent = 0;
  int64_t step = 0;
};

using ApplyUpdates = void (*)(UpdateRun run);

template <class T, ScatterReduction Reduction>
void apply_updates(UpdateRun run) {
  auto* to = static_cast<T*>(run.target);
  const auto* from = static_cast<const T*>(run.updates);
  if (run.indices == nullptr && Reduction == ScatterReduction::kNone) {
    std::copy_n(from, run.count, to);
    return;
  }
  if (run.indices == nullptr) {
#pragma omp simd
    for (int64_t i = 0; i < run.count; ++i) {
      to[i] = base::scattered(Reduction, to[i], from[i]);
    }
    return;
  }
  const base::Indices indices = *run.indices;
  for (int64_t i = 0; i < run.count; ++i) {
    T& element =
        to[i * run.stride + quick_index(indices[run.first_index + i], run.extent) * run.step];
    element = base::scattered(Reduction, element, from[i]);
  }
}

/// In the order of `ScatterReduction`, after its first.
template <class T>
constexpr std::array<ApplyUpdates, 4> kReducingUpdates{
    apply_updates<T, ScatterReduction::kAdd>, apply_updates<T, ScatterReduction::kMul>,
    apply_updates<T, ScatterReduction::kMax>, apply_updates<T, ScatterReduction::kMin>};

/// Throws, to decline the node, if there is no kernel for its type.
ApplyUpdates updates_for(Node node) {
  static const std::map<hxr_dtype, std::array<ApplyUpdates, 4>> reducing{
      {HXR_F32, kReducingUpdates<float>},
      {HXR_F64, kReducingUpdates<double>},
      {HXR_I32, kReducingUpdates<int32_t>},
      {HXR_I64, kReducingUpdates<int64_t>}};
  const hxr_dtype dtype = node.output().dtype();
  const ScatterReduction reduction = base::scatter_reduction_of(node);
  if (reduction == ScatterReduction::kNone) {
    return visit_bits(element_bytes(dtype), []<class Bits>(Bits) -> ApplyUpdates {
      return apply_updates<Bits, ScatterReduction::kNone>;
    });
  }
  supported_if(reducing.contains(dtype), "the CPU backend has no reducing scatter for ",
               name_of(dtype));
  return reducing.at(dtype)[static_cast<size_t>(reduction) - 1];
}

/// Every view is dense.
struct ScatterViews {
  ScatterViews(Planner& planner, const base::Scatter& op)
      : indices(planner.dense(op.indices())),
        updates(planner.dense(op.updates())),
        output(planner.produce_dense(op.output())) {
    planner.add_copy_step(planner.view(op.x()), output);
  }

  int64_t tasks() const {
    return std::clamp<int64_t>(updates.size() / kTaskElements, 1, num_threads());
  }

  View indices;
  View updates;
  View output;
};

/// Applies the updates that lie within `part` of one axis of the indices, which is not the
/// scatter's.
void scatter_part(const Frame& frame, const ScatterViews& views, ApplyUpdates apply, size_t axis,
                  size_t cut_axis, Range part) {
  const View own = views.indices.sliced(cut_axis, part.begin, part.size());
  View starts = views.output.sliced(cut_axis, part.begin, part.size());
  const int64_t step = std::exchange(starts.strides[axis], 0);
  const base::Indices indices = indices_in(frame, views.indices);
  sdk::LoopNest<2> rows(own.shape, {own.strides, starts.strides});
  const bool has_rows = !rows.loops().empty() && rows.loops().back().steps[0] == 1;
  const auto row = has_rows ? rows.take_innermost() : sdk::LoopNest<2>::Loop();
  rows.for_each([&](const auto& at) {
    for (int64_t done = 0; done < row.count; done += kTaskElements) {
      const int64_t first = own.offset - views.indices.offset + at[0] + done;
      const int64_t count = std::min(kTaskElements, row.count - done);
      apply({(frame.pointer(starts) + (at[1] + done * row.steps[1])).address(),
             (frame.pointer(views.updates) + first).address(), count, row.steps[1], &indices, first,
             views.output.shape[axis], step});
      poll_cancellation(count);
    }
  });
}

Operation compile_scatter_elements(Compiler& compiler, Node node) {
  compiler.keep_inputs(node);
  return [op = base::Scatter(node), apply = updates_for(node)](Planner& planner) {
    const ScatterViews views(planner, op);
    const auto axis = static_cast<size_t>(op.axis());
    Axes others = views.indices.shape;
    others[axis] = 0;
    const size_t cut_axis = std::ranges::max_element(others) - others.begin();
    const int64_t tasks = std::clamp<int64_t>(others[cut_axis], 1, views.tasks());
    planner.add_step(
        "scatter", {views.indices, views.updates, views.output}, [=](const Frame& frame) {
          sdk::parallel_for(views.updates.size() > 0 ? tasks : 0, [&](int64_t task, size_t) {
            scatter_part(frame, views, apply, axis, cut_axis,
                         part_of(views.indices.shape[cut_axis], task, tasks));
          });
        });
  };
}

Operation compile_scatter_nd(Compiler& compiler, Node node) {
  compiler.keep_inputs(node);
  return [op = base::Scatter(node), apply = updates_for(node)](Planner& planner) {
    const ScatterViews views(planner, op);
    const Dims tuples = views.indices.shape;
    const Axes extents = Dims(views.output.shape).first(tuples.back());
    const int64_t count = count_elements(tuples.first(tuples.size() - 1));
    const int64_t row = count_elements(Dims(views.output.shape).subspan(extents.size()));
    planner.add_step(
        "scatter", {views.indices, views.updates, views.output}, [=](const Frame& frame) {
          const base::Indices indices = indices_in(frame, views.indices);
          const Pointer output = frame.pointer(views.output);
          const Pointer updates = frame.pointer(views.updates);
          sdk::parallel_for(views.tasks(), [&](int64_t task, size_t) {
            const Range own = part_of(count_elements(extents), task, views.tasks());
            for (int64_t i = 0; i < count; ++i) {
              if (const int64_t target = row_of_tuple(indices, i, extents);
                  target >= own.begin && target < own.end) {
                apply({(output + target * row).address(), (updates + i * row).address(), row});
              }
              poll_cancellation(row + 1);
            }
          });
        });
  };
}

/// The bounds may differ in each run, so the copy is planned then.
Operation compile_update_slice(Compiler& compiler, Node node) {
  compiler.keep_inputs(node);
  return [op = base::Slice(node), &kernels = compiler.kernels()](Planner& planner) {
    const std::array bounds{planner.dense(op.starts()), planner.dense(op.ends()),
                            planner.dense(op.steps())};
    const View update = planner.view(op.update());
    const View output = planner.produce_anywhere(op.output(), planner.view(op.x()).order());
    planner.add_copy_step(planner.view(op.x()), output);
    const auto work = [=, &kernels](const Frame& frame) {
      View part = output;
      for (size_t i = 0; i < op.axes().size(); ++i) {
        const auto bound = [&](size_t which) { return frame.data<int64_t>(bounds[which])[i]; };
        const int64_t axis = op.axes()[i];
        const base::SliceAxis slice =
            base::slice_axis(output.shape[axis], bound(0), bound(1), bound(2));
        part = part.sliced(axis, slice.first, slice.count, slice.step);
      }
      const auto fits = [](int64_t from, int64_t to) { return from == 1 || from == to; };
      require(
          update.shape.size() <= part.shape.size() &&
              std::ranges::equal(update.shape, Dims(part.shape).last(update.shape.size()), fits),
          "the update must broadcast to the slice's shape ", Dims(part.shape), ", but is ",
          Dims(update.shape));
      if (part.size() > 0) {
        copy_work(kernels, op.x().dtype(), update.broadcast_to(part.shape), part)->run(frame);
      }
    };
    planner.add_step("scatter", {bounds[0], bounds[1], bounds[2], update, output}, work);
  };
}

}  // namespace

OperatorRows scatter_operators() {
  return {
      {OpKind::kScatterElements, compile_scatter_elements, updates_for, kAnyType},
      {OpKind::kScatterNd, compile_scatter_nd, updates_for, kAnyType},
      {OpKind::kUpdateSlice, compile_update_slice, nullptr, kAnyType},
  };
}

}  // namespace hexrun::cpu
