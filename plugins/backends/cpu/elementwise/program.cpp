#include "cpu/elementwise/program.hpp"

#include <bit>

#include "cpu/copy/copy.hpp"
#include "cpu/runtime/block_loop.hpp"

namespace hexrun::cpu {
namespace {

/// Returns the innermost axis that has more than one element, if there is one.
std::optional<int64_t> inner_axis(Dims shape, const Order& order) {
  std::optional<int64_t> found;
  for (const int64_t axis : order) {
    found = shape[axis] > 1 ? axis : found;
  }
  return found;
}

/// Returns the operand broadcast to `shape`, and either contiguous or constant along the output's
/// rows. If it is neither, its distinct elements are copied.
View fit_operand(Planner& planner, const View& operand, Dims shape, const Order& order) {
  View broadcast = operand.broadcast_to(shape);
  const std::optional<int64_t> axis = inner_axis(shape, order);
  if (!axis || broadcast.strides[*axis] == 0 || broadcast.strides[*axis] == 1) {
    return broadcast;
  }
  for (size_t i = 0; i < shape.size(); ++i) {
    broadcast.shape[i] = broadcast.strides[i] == 0 ? 1 : shape[i];
  }
  return planner.copy(broadcast, order).broadcast_to(shape);
}

constexpr int64_t kRegisterBytes = 4096;

/// A micro-kernel would spend its time on the ends of shorter rows, so those are joined into one.
constexpr int64_t kShortRowColumns = 16;

}  // namespace

class ElementProgram::Interpreter {
 public:
  Interpreter(const Planner& planner, const ElementProgram& program)
      : kernels_(planner.kernels()), instructions_(program.with_registers()) {
    int64_t widest = 1;
    for (const View& view : program.inputs_) {
      inputs_.push_back({element_bytes(planner.dtype(view))});
      widest = std::max(widest, inputs_.back().bytes);
    }
    for (const auto& [function, operands, result_register] : instructions_) {
      widest = std::max(widest, element_bytes(function.result));
      for (const Slot slot : std::span(operands).first(function.arity)) {
        if (slot >= kFirstInput && !function.takes_broadcasts) {
          inputs_[slot - kFirstInput].needs_rows = true;
        }
      }
    }
    tile_elements_ = kRegisterBytes / widest;
  }

  /// The column strides are 0 or 1.
  void run(Extent extent, std::span<const StridedOf<void>> inputs, RowsOf<void> output) const {
    if (instructions_.size() == 1 && is_read_in_place(extent, inputs)) {
      State state;
      std::copy_n(inputs.begin(), inputs_.size(), state.slots.begin() + kFirstInput);
      return execute(extent, state, output);
    }
    const int64_t columns = std::min(extent.columns, tile_elements_);
    const int64_t rows = tile_elements_ / columns;
    const int64_t output_bytes = element_bytes(instructions_.back().function.result);
    const bool joins_rows =
        columns < kShortRowColumns && extent.rows > 1 && output.stride == columns;
    State state;
    for (Extent first{}; first.rows < extent.rows; first.rows += rows) {
      for (first.columns = 0; first.columns < extent.columns; first.columns += columns) {
        const Extent tile{std::min(rows, extent.rows - first.rows),
                          std::min(columns, extent.columns - first.columns)};
        for (size_t i = 0; i < inputs_.size(); ++i) {
          // The first tile is the largest, so what it has loaded of a single number serves them
          // all.
          const bool is_number = inputs[i].row_stride == 0 && inputs[i].column_stride == 0;
          if (is_number && first.rows + first.columns > 0) {
            continue;
          }
          load_input(i, shifted(inputs[i], first, inputs_[i].bytes), tile, joins_rows, state);
        }
        execute(
            joins_rows ? Extent{1, tile.rows * tile.columns} : tile, state,
            {shifted({output.data, output.stride, 1}, first, output_bytes).data, output.stride});
      }
    }
  }

 private:
  struct Input {
    int64_t bytes;
    bool needs_rows = false;  ///< Whether an instruction cannot read it with a column stride of 0.
  };

  /// The inputs have registers too. The gaps keep the registers out of each other's cache sets.
  struct State {
    void* buffer(size_t index) { return registers[index].data(); }

    alignas(sdk::kCacheLineBytes) std::array<std::array<std::byte, kRegisterBytes + 320>,
                                             kMaxRegisters + kMaxInputs> registers;
    std::array<StridedOf<void>, kFirstInput + kMaxInputs> slots;
  };

  bool is_read_in_place(Extent extent, std::span<const StridedOf<void>> inputs) const {
    return extent.columns >= kShortRowColumns &&
           std::ranges::equal(inputs_, inputs.first(inputs_.size()),
                              [](const Input& input, const auto& matrix) {
                                return matrix.column_stride == 1 || !input.needs_rows;
                              });
  }

  static StridedOf<void> shifted(StridedOf<void> matrix, Extent by, int64_t bytes) {
    const int64_t offset = by.rows * matrix.row_stride + by.columns * matrix.column_stride;
    matrix.data = static_cast<std::byte*>(matrix.data) + offset * bytes;
    return matrix;
  }

  /// An input is read in place if the instructions can, and is otherwise copied into its register.
  void load_input(size_t index, StridedOf<void> source, Extent tile, bool joins_rows,
                  State& state) const {
    StridedOf<void>& slot = state.slots[kFirstInput + index];
    const bool has_even_rows =
        !joins_rows || source.row_stride == tile.columns * source.column_stride;
    if (has_even_rows && (source.column_stride == 1 || !inputs_[index].needs_rows ||
                          (tile.columns == 1 && !joins_rows))) {
      slot = source;
      return;
    }
    const bool is_one_row = source.row_stride == 0 && !joins_rows;
    slot = {state.buffer(kMaxRegisters + index), is_one_row ? 0 : tile.columns, 1};
    copy_matrix(kernels_, inputs_[index].bytes, {is_one_row ? 1 : tile.rows, tile.columns}, source,
                slot);
  }

  void execute(Extent tile, State& state, RowsOf<void> output) const {
    for (size_t index = 0; index < instructions_.size(); ++index) {
      const Instruction& instruction = instructions_[index];
      std::array<StridedOf<void>, ElementFunction::kMaxOperands> operands;
      for (size_t i = 0; i < instruction.function.arity; ++i) {
        operands[i] = state.slots[instruction.operands[i]];
      }
      const RowsOf<void> result =
          index + 1 < instructions_.size()
              ? RowsOf<void>{state.buffer(instruction.result_register), tile.columns}
              : output;
      instruction.function.run(tile, operands.data(), result);
      state.slots[index] = {result.data, result.stride, 1};
    }
  }

  const Kernels& kernels_;
  std::vector<Instruction> instructions_;
  std::vector<Input> inputs_;
  int64_t tile_elements_;
};

ElementProgram::Slot ElementProgram::add_input(const View& view) {
  const auto index = std::ranges::find(inputs_, view) - inputs_.begin();
  if (index == std::ssize(inputs_)) {
    inputs_.push_back(view);
  }
  return static_cast<Slot>(kFirstInput + index);
}

ElementProgram::Slot ElementProgram::add_instruction(const ElementFunction& function,
                                                     std::span<const Slot> operands) {
  assert(instructions_.size() < kMaxInstructions && operands.size() == function.arity);
  std::ranges::copy(operands, instructions_.emplace_back(Instruction{function}).operands.begin());
  return static_cast<Slot>(instructions_.size() - 1);
}

std::vector<ElementProgram::Instruction> ElementProgram::with_registers() const {
  std::vector<Instruction> all = instructions_;
  std::array<size_t, kMaxInstructions> last_reader{};
  for (size_t index = 0; index < all.size(); ++index) {
    for (const Slot slot : std::span(all[index].operands).first(all[index].function.arity)) {
      if (slot < kFirstInput) {
        last_reader[slot] = index;
      }
    }
  }
  for (size_t index = 0; index + 1 < all.size(); ++index) {
    uint32_t live = 0;
    for (size_t earlier = 0; earlier < index; ++earlier) {
      live |= last_reader[earlier] >= index ? 1U << all[earlier].result_register : 0;
    }
    all[index].result_register = std::countr_one(live);
  }
  return all;
}

bool ElementProgram::fits() const {
  const auto has_register = [](const Instruction& one) {
    return one.result_register < kMaxRegisters;
  };
  return inputs_.size() <= kMaxInputs && (instructions_.size() <= kMaxRegisters ||
                                          std::ranges::all_of(with_registers(), has_register));
}

void ElementProgram::plan(Planner& planner, const char* name, Value output) const {
  const Dims shape = planner.shape(output);
  const Order order = std::ranges::max(inputs_, {}, &View::size).broadcast_to(shape).order();
  std::vector<View> views;
  for (const View& input : inputs_) {
    views.push_back(fit_operand(planner, input, shape, order));
  }
  views.push_back(planner.produce(output, order));
  const Interpreter interpreter(planner, *this);

  // Dynamic quantisation has many steps on single numbers. They are quick only if they are small,
  // since a decoder's weights push every step out of the caches.
  if (count_elements(shape) == 1) {
    std::vector<std::pair<size_t, int64_t>> places;
    for (const View& view : views) {
      places.emplace_back(view.buffer, view.offset);
    }
    planner.add_step(name, views, [interpreter, places](const Frame& frame) {
      std::array<StridedOf<void>, kMaxInputs + 1> operands;
      std::ranges::transform(places, operands.begin(), [&](const auto& place) {
        return StridedOf<void>{(frame.buffers()[place.first] + place.second).address(), 0, 1};
      });
      interpreter.run({1, 1}, operands, {operands[places.size() - 1].data, 0});
    });
    return;
  }

  // A loop nest has a fixed number of operands, and the output fills those that are spare.
  const auto loop_with = [&]<size_t Operands>(std::array<View, Operands> padded) {
    std::fill(std::ranges::copy(views, padded.begin()).out, padded.end(), views.back());
    return block_loop(padded, [interpreter](const Block<Operands>& block) {
      std::array<StridedOf<void>, Operands> operands;
      for (size_t i = 0; i < Operands; ++i) {
        operands[i] = block.strided(i);
      }
      interpreter.run(block.extent, operands, {operands.back().data, operands.back().row_stride});
    });
  };
  planner.add_row_step(name, views,
                       views.size() <= 3 ? loop_with(std::array<View, 3>())
                                         : loop_with(std::array<View, kMaxInputs + 1>()));
}

}  // namespace hexrun::cpu
