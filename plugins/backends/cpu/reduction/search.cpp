// `arg_max` and `top_k`, which find the largest or the smallest elements along one axis.
#include <bit>
#include <cmath>

#include "common/pacer.hpp"
#include "cpu/plan/operator_table.hpp"
#include "cpu/reduction/kernels.hpp"
#include "cpu/reduction/slabs.hpp"
#include "cpu/runtime/cancellation.hpp"

namespace hexrun::cpu {
namespace {

/// Returns null if there is no kernel for the type.
const SearchRow* search_row_for(const Kernels& kernels, Node node) {
  const std::span<const SearchRow> rows = kernels.reduction->searches;
  const auto found = std::ranges::find_if(rows, [&](const SearchRow& row) {
    return row.dtype == base::first_input(node).dtype() && row.smallest == node.flag("smallest");
  });
  return found != rows.end() ? &*found : nullptr;
}

Operation compile_arg_max(Compiler& compiler, Node node) {
  const base::ArgMax op(node);
  compiler.keep(op.x());
  return [op, &kernels = *search_row_for(compiler.kernels(), node)](Planner& planner) {
    const Slabs in = arrange_in_slabs(planner, planner.view(op.x()), Axes{op.axis()});
    const Slabs out = produce_slabs(planner, op.output(), planner.shape(op.output()), in, 1);
    planner.add_step(
        "arg_max", {in.view, out.view}, [=, &kernels, last = op.last()](const Frame& frame) {
          for_each_strip(in, kMaxReducedColumns, [&](Range slabs, Range columns, size_t) {
            const void* from = in.at(frame, slabs.begin, columns.begin).address();
            auto* to = out.at(frame, slabs.begin, columns.begin).as<int64_t>();
            if (in.inner() == 1) {
              kernels.search_rows({slabs.size(), in.length()}, {from, in.view.strides[0]}, last,
                                  to);
            } else {
              kernels.search_columns({in.length(), columns.size()}, {from, in.view.strides[1]},
                                     last, to);
            }
          });
        });
  };
}

/// Returns an integer that sorts as the number does, with NaN last and the two zeros equal.
template <class T>
int64_t sort_key(T x) {
  if constexpr (std::is_floating_point_v<T>) {
    const auto magnitude = std::bit_cast<int64_t>(std::abs(double{x}));
    return std::isnan(x) ? INT64_MAX : (x < 0 ? -magnitude : magnitude);
  } else {
    return static_cast<int64_t>(x);
  }
}

/// An element's key and its index. The least is the best, so equal elements keep their order.
using RankedElement = std::pair<int64_t, int64_t>;

/// Selection by a threshold. Elements that pass it gather in `room`. Whenever that is full,
/// quickselect keeps the best k, and the worst of those is the next threshold. Of n elements in a
/// random order only about k ln(n / k) pass, and a vector kernel skips the rest.
template <class T>
void select_best(const SearchRow& kernels, std::span<const T> line, int64_t k,
                 std::span<RankedElement> room) {
  base::Pacer pacer;
  const auto precedes = [&](const RankedElement& a, const RankedElement& b) {
    pacer.stop_if_cancelled_before(1);
    return a < b;
  };
  std::optional<int64_t> threshold;
  auto held = room.begin();
  for (int64_t next = 0; next < std::ssize(line); ++next) {
    if (held == room.end()) {
      held = room.begin() + k;
      std::nth_element(room.begin(), held - 1, room.end(), precedes);
      threshold = held[-1].second;
    }
    if (threshold) {
      next = kernels.find_beyond(line.data(), *threshold, next, std::ssize(line));
    }
    if (next < std::ssize(line)) {
      *held++ = {kernels.smallest ? sort_key(line[next]) : ~sort_key(line[next]), next};
    }
    pacer.stop_if_cancelled_before(1);
  }
  std::nth_element(room.begin(), room.begin() + (k - 1), held, precedes);
  std::sort(room.begin(), room.begin() + k, precedes);
  poll_cancellation(std::ssize(line));
}

template <class T>
void plan_top_k(Planner& planner, const base::TopK& op, const SearchRow& kernels) {
  constexpr int64_t kLeastSpareRoom = 32;
  const Dims shape = planner.shape(op.values());
  const int64_t k = shape[op.axis()];
  const Slabs in = arrange_in_slabs(planner, planner.view(op.x()), Axes{op.axis()}, INT64_MAX);
  const Slabs values = produce_slabs(planner, op.values(), shape, in, k);
  const Slabs indices = produce_slabs(planner, op.indices(), shape, in, k);
  const int64_t capacity = std::min(2 * k + kLeastSpareRoom, in.length());
  planner.reserve_scratch(capacity * int64_t{sizeof(RankedElement)});
  planner.add_step(
      "top_k", {in.view, values.view, indices.view}, [=, &kernels](const Frame& frame) {
        for_each_strip(in, 1, [&](Range lines, Range, size_t thread) {
          const std::span room(reinterpret_cast<RankedElement*>(frame.scratch(thread)), capacity);
          for (int64_t line = lines.begin; line < lines.end; ++line) {
            const std::span<const T> elements(in.at(frame, line).as<T>(), in.length());
            select_best(kernels, elements, k, room);
            T* best = values.at(frame, line).as<T>();
            auto* places = indices.at(frame, line).as<int64_t>();
            for (int64_t i = 0; i < k; ++i) {
              places[i] = room[i].second;
              best[i] = elements[places[i]];
            }
          }
        });
      });
}

Operation compile_top_k(Compiler& compiler, Node node) {
  static const std::map<hxr_dtype, decltype(&plan_top_k<float>)> plans{
      {HXR_F32, plan_top_k<float>},
      {HXR_F64, plan_top_k<double>},
      {HXR_I32, plan_top_k<int32_t>},
      {HXR_I64, plan_top_k<int64_t>},
      {HXR_U8, plan_top_k<uint8_t>}};
  const base::TopK op(node);
  compiler.keep(op.x());
  return [op, &kernels = *search_row_for(compiler.kernels(), node)](Planner& planner) {
    plans.at(kernels.dtype)(planner, op, kernels);
  };
}

}  // namespace

OperatorRows search_operators(const Kernels& kernels) {
  const auto check = [&kernels](Node node) {
    supported_if(search_row_for(kernels, node) != nullptr, "the CPU backend does not search ",
                 name_of(base::first_input(node).dtype()));
  };
  return {{OpKind::kArgMax, compile_arg_max, check, kAnyType},
          {OpKind::kTopK, compile_top_k, check, kAnyType}};
}

}  // namespace hexrun::cpu
