// Plans a partition's layers for one set of shapes: their layouts, the copies between those, and
// their memory. A kernel then meets only dense tensors of the shapes that it expects:
//
//   a convolution or a pooling  [batch, channels, spatial axes...], stored with the channels last
//   a matmul                    [M, K] and [M, N], row-major
//   a softmax                   row-major
//   any other                   operands of the result's shape and layout, with no broadcasting
//
// No kernel meets an empty tensor or one of rank 0. The partition's own inputs and outputs are
// row-major, so a network of convolutions costs one copy at each end.
#pragma once

#include <cstring>

#include "hexrun/sdk/arena.hpp"
#include "hexrun/sdk/backend.hpp"
#include "hexrun/sdk/layer.hpp"
#include "hexrun/sdk/view_planner.hpp"

namespace hexrun::sdk {

/// Where a tensor starts. It holds no pointer, so a blob may have it.
struct Address {
  enum Space : uint64_t { kScratch, kInput, kOutput, kConstant };

  Space space = kScratch;
  uint64_t index = 0;   ///< Among the partition's inputs or outputs, or a constant's id.
  uint64_t offset = 0;  ///< In bytes.
};

/// One call of a kernel, or one copy.
struct Step {
  bool is_copy() const { return layer == nullptr; }

  const Layer* layer = nullptr;
  hxr_dtype dtype = HXR_NO_DTYPE;  ///< The result's.
  View x;                          ///< A copy's source has the shape of `y`, and any strides.
  std::optional<View> other;
  View y;

  /// Its padding is such that each position of the result has a whole window.
  base::Window window;
};

class LayerPlan {
 public:
  /// The layers must outlive it. Throws HXR_ERROR_UNSUPPORTED for shapes that no kernel could take.
  LayerPlan(const Graph& graph, std::span<const Layer> layers, Shapes shapes);

  const std::vector<Step>& steps() const { return steps_; }
  size_t scratch_bytes() const { return scratch_bytes_; }

  Address address_of(const View& view) const {
    const auto& [space, index, element_size] = buffers_[view.buffer];
    return {space, index,
            (space == Address::kScratch ? arena_.offset(index) : 0) + view.offset * element_size};
  }

 private:
  struct Buffer {
    Address::Space space;
    size_t index;  ///< In scratch memory, the arena's handle.
    size_t element_size;
  };

  /// What only the constructor needs.
  class Planner;

  std::vector<Buffer> buffers_;
  ArenaPlanner arena_;
  std::vector<Step> steps_;
  size_t scratch_bytes_ = 0;
};

/// Carries out a step that is a copy, in the host's memory.
inline void copy_on_host(const Step& step, const void* from, void* to) {
  const Order order = step.y.order();
  const LoopNest<2> nest(permuted(step.y.shape, order),
                         {permuted(step.x.strides, order), permuted(step.y.strides, order)});
  const auto copy_as = [&]<class Bits>(Bits) {
    nest.for_each([&](const auto& at) {
      std::memcpy(static_cast<Bits*>(to) + at[1], static_cast<const Bits*>(from) + at[0],
                  sizeof(Bits));
    });
  };
  switch (size_of(step.dtype)) {
    case 1:
      return copy_as(uint8_t{});
    case 2:
      return copy_as(uint16_t{});
    default:
      return copy_as(uint32_t{});
  }
}

// Implementation ---------------------------------------------------------------------------------

class LayerPlan::Planner {
 public:
  Planner(LayerPlan& plan, const Graph& graph, Shapes shapes)
      : plan_(plan),
        shapes_(shapes),
        views_(
            graph.num_values, shapes,
            [this](Value value, const Order& order) {
              return temporary(value, shape(value), order);
            },
            /*concat_depth=*/0) {
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      views_.define(graph.inputs[i], outside(graph.inputs[i], Address::kInput, i));
    }
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      views_.reserve(graph.outputs[i], outside(graph.outputs[i], Address::kOutput, i));
    }
  }

  void add(const Layer& layer) {
    if (shapes_[layer.y].size() == 0) {
      views_.produce_anywhere(layer.y, row_major(layer.y.rank()));
      return;
    }
    layer.only_moves() ? add_movement(layer) : add_kernel(layer);
    const View made = view_of(layer.y);
    if (const auto place = views_.destination(layer.y, made.order());
        place && place->buffer != made.buffer) {
      add_copy(layer.y, made, *place);
    }
  }

 private:
  Dims shape(Value value) const { return shapes_[value].shape(); }

  View add_buffer(Value value, Address::Space space, size_t index, Dims extents,
                  const Order& order) {
    plan_.buffers_.push_back({space, index, size_of(value.dtype())});
    return View::dense(plan_.buffers_.size() - 1, extents, order);
  }

  View outside(Value value, Address::Space space, size_t index) {
    return add_buffer(value, space, index, shape(value), row_major(value.rank()));
  }

  View temporary(Value value, Dims extents, const Order& order) {
    const size_t handle = plan_.arena_.add(count_bytes(value.dtype(), extents));
    return add_buffer(value, Address::kScratch, handle, extents, order);
  }

  View view_of(Value value) {
    const std::optional<View>& found = views_.find(value);
    return found ? *found : views_.define(value, outside(value, Address::kConstant, value.id()));
  }

  /// An axis of extent 1 may have any stride.
  static bool is_dense(const View& view, const Order& order) {
    return view.permuted(order).is_row_major();
  }

  void add_step(Step step) {
    for (const View& view : {step.x, step.other.value_or(step.x), step.y}) {
      if (const Buffer& buffer = plan_.buffers_[view.buffer]; buffer.space == Address::kScratch) {
        plan_.arena_.use(buffer.index, plan_.steps_.size());
      }
    }
    plan_.steps_.push_back(std::move(step));
  }

  void add_copy(Value value, const View& from, const View& to) {
    if (to.size() > 0) {
      add_step({.dtype = value.dtype(), .x = from, .y = to});
    }
  }

  /// The value, broadcast to `extents`, where it lies or else in a copy.
  View dense(Value value, Dims extents, const Order& order) {
    const View found = view_of(value).broadcast_to(extents);
    if (is_dense(found, order)) {
      return View::dense(found.buffer, extents, order);
    }
    View copy = temporary(value, extents, order);
    add_copy(value, found, copy);
    return copy;
  }

  View produce(Value value, const Order& order) {
    const auto can_write = [&](const View& place) { return is_dense(place, order); };
    return View::dense(views_.produce_if(value, order, can_write).buffer, shape(value), order);
  }

  void add_movement(const Layer& layer) {
    const Node node = layer.nodes[0];
    if (layer.op == base::OpKind::kConcat) {
      const std::vector<Value> parts = node.inputs();
      const View whole = views_.produce_anywhere(layer.y, view_of(layer.x).order());
      const std::vector<View> slices = views_.part_views(parts, layer.axis, whole);
      for (size_t i = 0; i < parts.size(); ++i) {
        add_copy(parts[i], view_of(parts[i]), slices[i]);
      }
    } else if (const std::optional<View> view = views_.output_view(node, view_of(layer.x))) {
      views_.define(layer.y, *view);
    } else {
      const View rows = dense(layer.x, shape(layer.x), row_major(layer.x.rank()));
      views_.define(layer.y, View::dense(rows.buffer, shape(layer.y), row_major(layer.y.rank())));
    }
  }

  Order order_for(const Layer& layer) {
    if (layer.op == base::OpKind::kConv || layer.is_pool()) {
      return channels_last(layer.x.rank());
    }
    const bool follows_input = !layer.is_linear() && layer.op != base::OpKind::kSoftmax &&
                               layer.x.rank() == layer.y.rank();
    return follows_input ? view_of(layer.x).order() : row_major(layer.y.rank());
  }

  void add_kernel(const Layer& layer) {
    const Dims result = shape(layer.y);
    supported_if(shapes_[layer.x].size() > 0, "it makes no tensor from an empty one");
    supported_if(std::ranges::equal(shape(Node(layer.nodes[0]).output()), result), "a residual of ",
                 result, " is larger than what it is added to");
    const Order order = order_for(layer);
    const bool is_global = layer.is_pool() && layer.window.empty();
    Step step{.layer = &layer, .dtype = layer.y.dtype(), .window = layer.window};
    step.x = dense(layer.x, layer.is_binary() ? result : shape(layer.x), order);
    if (layer.other) {
      step.other = dense(layer.other, result, order);
    }
    step.y = produce(layer.y, is_global ? row_major(result.size()) : order);
    if (layer.op == base::OpKind::kMatMul || result.empty()) {
      for (View* view : {&step.x, &step.y, step.other ? &*step.other : &step.y}) {
        const int64_t columns = view->shape.empty() ? 1 : view->shape.back();
        *view = View::dense(view->buffer, Axes{view->size() / columns, columns}, row_major(2));
      }
    } else if (is_global) {
      Axes point = step.x.shape;
      for (size_t axis = 2; axis < point.size(); ++axis) {
        step.window.push_back({.size = std::exchange(point[axis], 1)});
      }
      step.y = View::dense(step.y.buffer, point, order);
    }
    for (size_t axis = 0; axis < step.window.size(); ++axis) {
      base::WindowAxis& own = step.window[axis];
      const int64_t end = own.index(step.y.shape[axis + 2] - 1, own.size - 1) + 1;
      own.after = std::max(own.after, end - step.x.shape[axis + 2]);
    }
    add_step(std::move(step));
  }

  LayerPlan& plan_;
  Shapes shapes_;
  ViewPlanner views_;
};

inline LayerPlan::LayerPlan(const Graph& graph, std::span<const Layer> layers, Shapes shapes) {
  Planner planner(*this, graph, shapes);
  std::ranges::for_each(layers, [&](const Layer& layer) { planner.add(layer); });
  scratch_bytes_ = arena_.plan();
}

}  // namespace hexrun::sdk
