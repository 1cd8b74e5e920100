// `non_zero` and `iota`, which make lists of indices.
#include <numeric>

#include "cpu/elementwise/kernels.hpp"
#include "cpu/plan/operator_table.hpp"

namespace hexrun::cpu {
namespace {

/// Stream compaction in two passes. The first counts what each chunk holds, and so the second knows
/// where each chunk's coordinates go.
class NonZeroSearch {
 public:
  NonZeroSearch(TypedKernel to_flags, const View& x, size_t output)
      : to_flags_(to_flags),
        x_(x),
        output_(output),
        size_(x.size()),
        starts_(divide_up(size_, kChunk) + 1) {}

  void operator()(const Frame& frame) {
    for_each_chunk(frame, [&](int64_t chunk, std::span<const uint8_t> flags) {
      uint16_t count = 0;
#pragma omp simd reduction(+ : count)
      for (size_t i = 0; i < flags.size(); ++i) {
        count += flags[i];
      }
      starts_[chunk] = count;
    });
    std::exclusive_scan(starts_.begin(), starts_.end(), starts_.begin(), int64_t{0});
    const Shape shape{std::ssize(x_.shape), starts_.back()};
    auto* output =
        static_cast<int64_t*>(frame.call().allocate_output(output_, {HXR_I64, shape}).data);
    for_each_chunk(frame, [&](int64_t chunk, std::span<const uint8_t> flags) {
      std::array<uint16_t, kChunk> places;
      size_t count = 0;
#pragma GCC unroll 4
      for (size_t i = 0; i < flags.size(); ++i) {
        places[count] = static_cast<uint16_t>(i);
        count += flags[i];
      }
      write_coordinates(chunk * kChunk, std::span(places).first(count),
                        {output + starts_[chunk], shape[1]});
    });
  }

 private:
  static constexpr int64_t kChunk = 4096;

  template <class Visit>
  void for_each_chunk(const Frame& frame, const Visit& visit) const {
    parallel_for_ranges(
        divide_up(size_, kChunk), 4 * kTaskElements / kChunk, [&](Range chunks, size_t) {
          std::array<uint8_t, kChunk> flags;
          for (int64_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
            const int64_t count = std::min(kChunk, size_ - chunk * kChunk);
            const RowsOf<const void> elements{(frame.pointer(x_) + chunk * kChunk).address()};
            to_flags_({1, count}, &elements, {flags.data()});
            visit(chunk, std::span(flags).first(count));
          }
        });
  }

  /// It divides only where a coordinate changes. `output` has a row for each axis.
  void write_coordinates(int64_t first, std::span<const uint16_t> places,
                         RowsOf<int64_t> output) const {
    const Axes strides = sdk::row_major_strides(x_.shape);
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      const bool is_last = axis + 1 == strides.size();
      const int64_t period = is_last ? x_.shape[axis] : strides[axis];
      int64_t* to = output.data + static_cast<int64_t>(axis) * output.stride;
      int64_t end = 0;
      int64_t coordinate = 0;
      for (const uint16_t place : places) {
        const int64_t flat = first + place;
        if (flat >= end) {
          end = (flat / period + 1) * period;
          coordinate = flat / period % x_.shape[axis];
        }
        *to++ = is_last ? flat - (end - period) : coordinate;
      }
    }
  }

  TypedKernel to_flags_;
  View x_;
  size_t output_;
  int64_t size_;
  std::vector<int64_t> starts_;
};

TypedKernel flags_kernel(const Kernels& kernels, Node node) {
  return kernels.elementwise->find_typed(OpKind::kCast, base::NonZero(node).x().dtype(), HXR_BOOL);
}

Operation compile_non_zero(Compiler& compiler, Node node) {
  return [node, x = compiler.keep(base::NonZero(node).x())](Planner& planner) {
    const View input = planner.dense(x);
    planner.add_step("non_zero", {input},
                     NonZeroSearch(flags_kernel(planner.kernels(), node), input,
                                   planner.leave_to_step(node.output()).value()));
  };
}

Operation compile_iota(Compiler& /*compiler*/, Node node) {
  return [node](Planner& planner) {
    const View output = planner.produce_dense(node.output());
    planner.add_step("iota", {output}, [output](const Frame& frame) {
      auto* to = frame.data<int64_t>(output);
      parallel_for_ranges(output.size(), kTaskElements, [&](Range part, size_t) {
        std::iota(to + part.begin, to + part.end, part.begin);
      });
    });
  };
}

}  // namespace

OperatorRows non_zero_operators(const Kernels& kernels) {
  const auto check = [&kernels](Node node) {
    supported_if(flags_kernel(kernels, node) != nullptr, "the CPU backend does not search ",
                 name_of(base::NonZero(node).x().dtype()));
  };
  return {{OpKind::kNonZero, compile_non_zero, check, HXR_I64},
          {OpKind::kIota, compile_iota, nullptr, HXR_I64}};
}

}  // namespace hexrun::cpu
