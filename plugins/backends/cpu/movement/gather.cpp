// `gather`, `gather_elements` and `gather_nd`, of any type. The first is how a model looks up its
// embeddings, so a large table of f32 is held in 16 bits if that changes none of its numbers.
#include <bit>
#include <cstring>

#include "cpu/compact/weights.hpp"
#include "cpu/movement/indices.hpp"
#include "cpu/plan/operator_table.hpp"
#include "cpu/runtime/block_loop.hpp"
#include "internal/float16.hpp"

namespace hexrun::cpu {
namespace {

/// Calls `copy(to, from)` for some rows of a gather's output. Both count rows.
template <class Index, class Copy>
void for_each_gathered_row(std::span<const Index> list, int64_t extent, Range rows,
                           const Copy& copy) {
  const int64_t count = std::ssize(list);
  for (int64_t slab = rows.begin / count; slab * count < rows.end; ++slab) {
    const int64_t end = std::min(count, rows.end - slab * count);
    for (int64_t i = std::max<int64_t>(rows.begin - slab * count, 0); i < end; ++i) {
      copy(slab * count + i, slab * extent + list[i] + (list[i] < 0 ? extent : 0));
    }
  }
}

/// Calls `visit` with a function that copies row `from` of the source to row `to` of the target. A
/// row of up to 8 bytes is one move.
template <class Visit>
void with_row_copier(int64_t row_bytes, const std::byte* source, std::byte* target,
                     const Visit& visit) {
  const auto copier = [=](auto bytes) {
    return [=](int64_t to, int64_t from) {
      std::memcpy(target + to * bytes, source + from * bytes, bytes);
    };
  };
  if (row_bytes <= 8 && std::has_single_bit(static_cast<uint64_t>(row_bytes))) {
    visit_bits(row_bytes, [&]<class Bits>(Bits) {
      visit(copier(std::integral_constant<int64_t, sizeof(Bits)>()));
    });
  } else {
    visit(copier(row_bytes));
  }
}

/// `narrow` is the table as bf16, or null.
template <class Index>
void plan_gather(Planner& planner, const base::Gather& node, const uint16_t* narrow) {
  const Dims shape = planner.shape(node.x());
  const View indices = planner.dense(node.indices());
  const std::optional<View> table =
      narrow != nullptr ? std::nullopt : std::optional(planner.dense(node.x()));
  const View output = planner.produce_dense(node.output());
  const hxr_dtype dtype = node.output().dtype();
  const size_t axis = node.axis();
  const int64_t extent = shape[axis];
  const int64_t row_elements = count_elements(shape.subspan(axis + 1));
  const int64_t row_bytes = row_elements * element_bytes(dtype);
  const int64_t rows = count_elements(shape.first(axis)) * indices.size();
  const bool from_start_only = node.from_start_only();
  planner.add_step("gather", {table.value_or(indices), indices, output}, [=](const Frame& frame) {
    const std::span<const Index> list(frame.data<Index>(indices), indices.size());
    for (const Index index : list) {
      base::checked_index(index, extent, from_start_only);
    }
    if (output.size() == 0) {
      return;
    }
    parallel_for_ranges(rows, kTaskElements / row_elements, [&](Range part, size_t) {
      const auto gather_with = [&](const auto& copy) {
        for_each_gathered_row(list, extent, part, copy);
      };
      if (table) {
        with_row_copier(row_bytes, frame.pointer(*table).bytes(), frame.pointer(output).bytes(),
                        gather_with);
        return;
      }
      gather_with([&](int64_t to, int64_t from) {
        std::ranges::transform(std::span(narrow + from * row_elements, row_elements),
                               frame.data<float>(output) + to * row_elements,
                               [](uint16_t bits) { return bf16_to_float(bits); });
      });
    });
  });
}

Operation compile_gather(Compiler& compiler, Node node) {
  const base::Gather gather(node);
  const Value table = gather.x();
  const bool is_large = table.is_constant() && table.dtype() == HXR_F32 && table.only_user() &&
                        table.type().size() >= kLeastCompactWeights;
  const std::shared_ptr<const uint16_t> narrow = is_large ? narrow_to_bf16(table) : nullptr;
  compiler.keep(narrow ? Value() : table);
  compiler.keep(gather.indices());
  const auto plan =
      gather.indices().dtype() == HXR_I32 ? plan_gather<int32_t> : plan_gather<int64_t>;
  return [=](Planner& planner) { plan(planner, gather, narrow.get()); };
}

/// The block's operands are the table at index 0 of its axis, the indices and the output.
template <class Index, class Bits>
void gather_block(const Block<3>& block, int64_t extent, int64_t step) {
  const auto [table_stride, index_stride, output_stride] = block.column_strides;
  const Extent size = block.extent;
  for (int64_t row = 0; row < size.rows; ++row) {
    const Bits* from =
        static_cast<const Bits*>(block.rows<void>(0).data) + row * block.row_strides[0];
    const Index* index = block.rows<Index>(1).data + row * block.row_strides[1];
    Bits* to = static_cast<Bits*>(block.rows<void>(2).data) + row * block.row_strides[2];
    if (table_stride == 0 && index_stride == 1 && output_stride == 1 && step == 1) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < size.columns; ++i) {
        to[i] = from[quick_index(index[i], extent)];
      }
      continue;
    }
    for (int64_t i = 0; i < size.columns; ++i) {
      to[i * output_stride] =
          from[i * table_stride + quick_index(index[i * index_stride], extent) * step];
    }
  }
}

Operation compile_gather_elements(Compiler& compiler, Node node) {
  compiler.keep_inputs(node);
  return [op = base::Gather(node)](Planner& planner) {
    const View table = planner.view(op.x());
    const View indices = planner.view(op.indices());
    const View output = planner.produce(op.output(), indices.order());
    View starts = table;
    starts.shape = output.shape;
    starts.strides[op.axis()] = 0;
    const auto kernel = visit_bits(element_bytes(op.x().dtype()), [&]<class Bits>(Bits) {
      return op.indices().dtype() == HXR_I32 ? gather_block<int32_t, Bits>
                                             : gather_block<int64_t, Bits>;
    });
    const RowWorkPointer work =
        block_loop<3>({starts, indices, output},
                      [=, extent = table.shape[op.axis()], step = table.strides[op.axis()]](
                          const Block<3>& block) { kernel(block, extent, step); });
    planner.add_step("gather", {table, indices, output},
                     [work](const Frame& frame) { work->run(frame); });
  };
}

Operation compile_gather_nd(Compiler& compiler, Node node) {
  compiler.keep_inputs(node);
  return [op = base::GatherNd(node)](Planner& planner) {
    const View table = planner.dense(op.x());
    const View indices = planner.dense(op.indices());
    const View output = planner.produce_dense(op.output());
    const Dims tuples = Dims(indices.shape).first(indices.shape.size() - 1);
    const Axes extents = Dims(table.shape).subspan(op.batch_axes(), indices.shape.back());
    const int64_t count = count_elements(tuples);
    const int64_t per_batch = count_elements(tuples.subspan(op.batch_axes()));
    const int64_t row = count_elements(Dims(table.shape).subspan(op.batch_axes() + extents.size()));
    planner.add_step("gather", {table, indices, output}, [=](const Frame& frame) {
      const base::Indices list = indices_in(frame, indices);
      const Pointer target = frame.pointer(output);
      parallel_for_ranges(count, kTaskElements / (row + 1), [&](Range part, size_t) {
        with_row_copier(row * element_bytes(target.dtype()), frame.pointer(table).bytes(),
                        target.bytes(), [&](const auto& copy) {
                          for (int64_t i = part.begin; i < part.end; ++i) {
                            const int64_t source = row_of_tuple(
                                list, i, extents, per_batch == count ? 0 : i / per_batch);
                            if (row > 0) {
                              copy(i, source);
                            }
                          }
                        });
      });
    });
  };
}

}  // namespace

OperatorRows gather_operators() {
  return {
      {OpKind::kGather, compile_gather, nullptr, kAnyType},
      {OpKind::kGatherElements, compile_gather_elements, nullptr, kAnyType},
      {OpKind::kGatherNd, compile_gather_nd, nullptr, kAnyType},
  };
}

}  // namespace hexrun::cpu
