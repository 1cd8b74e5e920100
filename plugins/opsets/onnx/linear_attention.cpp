// LinearAttention (Katharopoulos and others, 2020), with its gated and delta-rule variants.
//
// Each head carries a matrix S from one token, and one call, to the next:
//
//   S = diag(decay) S                 if the rule is gated
//   S = S + k (beta (v - Sᵀk))ᵀ       if it is a delta rule, and otherwise S = S + k vᵀ
//   y = Sᵀq
#include "common/table.hpp"
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

// The kernel's operands are f32 [batch, time, heads, width], and the state [batch, heads, key,
// value]. There is a head of each for every head of the state, but the queries may have several.
enum RecurrenceInput : uint8_t { kQueries, kKeys, kValues, kPastState, kDecays, kRates };

sdk::Types infer_recurrence(Node node, sdk::Inputs inputs) {
  const Dims queries = inputs[kQueries].shape();
  const Dims values = inputs[kValues].shape();
  require(queries.size() == 4 && values.size() == 4,
          "the query and the value must have rank 4, but are ", queries, " and ", values);
  const auto expect = [&](RecurrenceInput operand, std::string_view name, const Shape& shape) {
    if (inputs.has(operand)) {
      require(inputs[operand].dtype == HXR_F32 && may_match(inputs[operand].shape(), shape),
              "input '", name, "' must be ", TensorView(HXR_F32, shape),
              " to match the query and the value, but is ", inputs[operand]);
    }
  };
  expect(kKeys, "key", {queries[0], queries[1], values[2], queries[3]});
  expect(kValues, "value", {queries[0], queries[1], values[2], values[3]});
  expect(kPastState, "past_state", {queries[0], values[2], queries[3], values[3]});
  expect(kDecays, "decay", {queries[0], queries[1], values[2], queries[3]});
  expect(kRates, "beta", {queries[0], queries[1], values[2]});
  require(
      values[2] != 0 && (!all_known(Shape{queries[2], values[2]}) || queries[2] % values[2] == 0),
      "the number of query heads must be a multiple of the state's ", values[2], " heads, but is ",
      queries[2]);
  const int64_t kept = node.flag("keeps_states") ? queries[1] : 0;
  return {{HXR_F32, {queries[0], queries[1], queries[2], values[3]}},
          {HXR_F32, {queries[0], values[2], queries[3], values[3]}},
          {HXR_F32, {queries[0], kept, values[2], queries[3], values[3]}}};
}

/// One head's state, a row for each element of a key.
struct HeadState {
  /// Adds the rows, weighted by `weights`, to `sums`.
  void read(const float* weights, float* sums) const {
    for (int64_t row = 0; row < rows; ++row) {
      std::transform(sums, sums + width, elements + row * width, sums,
                     [weight = weights[row]](float sum, float x) { return sum + weight * x; });
    }
  }

  void decay(const float* factors) const {
    for (int64_t row = 0; row < rows; ++row) {
      std::for_each_n(elements + row * width, width, [by = factors[row]](float& x) { x *= by; });
    }
  }

  void write(const float* key, const float* update) const {
    for (int64_t row = 0; row < rows; ++row) {
      float* line = elements + row * width;
      std::transform(line, line + width, update, line,
                     [weight = key[row]](float x, float u) { return x + weight * u; });
    }
  }

  float* elements;
  int64_t rows;
  int64_t width;
};

void run_recurrence(Node /*node*/, sdk::Call call) {
  const auto in = [&](RecurrenceInput operand) {
    return call.inputs().has(operand) ? call.input(operand).elements<const float>().data()
                                      : nullptr;
  };
  const std::array operands{in(kQueries),   in(kKeys),   in(kValues),
                            in(kPastState), in(kDecays), in(kRates)};
  const Dims shape = call.input(kValues).shape();
  const int64_t heads = shape[2];
  const int64_t rows = call.input(kKeys).dims[3];
  const int64_t width = shape[3];
  const int64_t readers = call.input(kQueries).dims[2] / heads;
  const std::span<float> outputs = call.output(0).elements<float>();
  const std::span<float> states = call.output(1).elements<float>();
  const std::span<float> history = call.output(2).elements<float>();
  std::ranges::fill(outputs, 0);
  std::copy_n(operands[kPastState], states.size(), states.begin());
  base::Table<float> scratch(sdk::host->num_workers() * width);
  sdk::parallel_for(shape[0] * heads, [&](int64_t task, size_t worker) {
    const HeadState state{states.data() + task * rows * width, rows, width};
    float* update = scratch.data() + worker * width;
    base::Pacer pacer;
    for (int64_t time = 0; time < shape[1]; ++time) {
      sdk::stop_if_cancelled();
      const int64_t at = (task / heads * shape[1] + time) * heads + task % heads;
      const float* value = operands[kValues] + at * width;
      if (operands[kDecays] != nullptr) {
        state.decay(operands[kDecays] + at * rows);
      }
      if (operands[kRates] != nullptr) {
        std::fill_n(update, width, 0);
        state.read(operands[kKeys] + at * rows, update);
        std::transform(
            value, value + width, update, update,
            [rate = operands[kRates][at]](float v, float old) { return rate * (v - old); });
      }
      state.write(operands[kKeys] + at * rows, operands[kRates] != nullptr ? update : value);
      for (int64_t reader = at * readers; reader < (at + 1) * readers; ++reader) {
        pacer.stop_if_cancelled_before(rows * width);
        state.read(operands[kQueries] + reader * rows, outputs.data() + reader * width);
      }
      if (!history.empty()) {
        std::copy_n(state.elements, rows * width, history.data() + at * rows * width);
      }
    }
  });
}

Values lower_linear_attention(Node node, Builder builder) {
  const std::string_view rule =
      choice_of(node, "update_rule", {"gated_delta", "linear", "gated", "delta"});
  require(!node.input(kDecays) != rule.starts_with("gated") &&
              !node.input(kRates) != rule.ends_with("delta"),
          "the update_rule '", rule, "' takes ", rule.starts_with("gated") ? "a" : "no",
          " decay and ", rule.ends_with("delta") ? "a" : "no", " beta, but the node has ",
          node.input(kDecays) ? "a" : "no", " decay and ", node.input(kRates) ? "a" : "no",
          " beta");
  const auto operand = [&](RecurrenceInput which) {
    return Term(builder, node.input(which)).as(HXR_F32);
  };
  const int64_t key_heads = node.integer("kv_num_heads");
  const int64_t heads =
      node.integer("v_num_heads", 0) != 0 ? node.integer("v_num_heads") : key_heads;
  const Term values = split_heads(operand(kValues), heads);
  const auto spread = [&](const Term& x) {
    require(heads % key_heads == 0, "attribute 'v_num_heads' must be a multiple of kv_num_heads (",
            key_heads, "), but is ", heads);
    return heads == key_heads ? x : x.gathered(2, values.positions(2) / x.count(heads / key_heads));
  };
  const Term keys = spread(split_heads(operand(kKeys), key_heads));
  const Term queries = spread(split_heads(operand(kQueries), node.integer("q_num_heads")));
  const Term scale = node.real("scale", 0) != 0 ? queries.number(node.real("scale"))
                                                : queries.extent(3).as(HXR_F32).with("pow", -0.5);
  Values operands{queries * scale, keys, values, {}, {}, {}};
  operands[kPastState] =
      node.input(kPastState)
          ? operand(kPastState)
          : keys.number(0).with("expand",
                                keys.extent(0).joined({keys.extents(2, 4), values.extent(3)}));
  if (node.input(kDecays)) {
    operands[kDecays] =
        split_heads(operand(kDecays), heads).apply("exp").with("expand", keys.apply("shape"));
  }
  if (node.input(kRates)) {
    operands[kRates] = operand(kRates).with("expand", keys.extents(0, 3));
  }
  const bool keeps_states = node.output(2) && node.output(2).is_used();
  const Values results =
      builder.node({"linear_recurrence", operands, {{"keeps_states", keeps_states}}, 3, kDomain});
  const Term y(builder, results[0]);
  const hxr_dtype of_state = node.input(node.input(kPastState) ? kPastState : kQueries).dtype();
  return {y.reshaped({y.extents(0, 2), y.extent(2) * y.extent(3)}).as(node.input(kQueries).dtype()),
          cast(builder, results[1], of_state), cast(builder, results[2], of_state)};
}

}  // namespace

Ops linear_attention_ops() {
  return {
      {.name = "LinearAttention",
       .since = 27,
       .inputs = {3, 6},
       .outputs = {2, 3},
       .attributes = "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads",
       .lower = lower_linear_attention},
      {.name = "linear_recurrence",
       .inputs = {4, 6},
       .outputs = 3,
       .attributes = "keeps_states",
       .infer = infer_recurrence,
       .run = run_recurrence},
  };
}

}  // namespace hexrun::onnx
