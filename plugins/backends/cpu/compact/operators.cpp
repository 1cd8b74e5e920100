// The operators `block_matmul` and `block_dequantize`, and each `matmul` whose weights are better
// kept compact. Matmuls that read one input become one operation, with the `layer_norm` that makes
// that input if nothing else reads it.
#include "common/block_codes.hpp"
#include "cpu/compact/projections.hpp"
#include "cpu/gemm/matmul.hpp"
#include "cpu/normalization/layer_norm.hpp"
#include "cpu/plan/operator_table.hpp"

namespace hexrun::cpu {
namespace {

/// A GEMV has no split-K, so a longer sum would lose accuracy.
constexpr int64_t kLongestGemv = 32768;

bool has_large_matrix(Node node) {
  if (!is(node, OpKind::kMatMul)) {
    return false;
  }
  const Value b = base::MatMul(node).b();
  return b.is_constant() && b.rank() == 2 && b.dtype() == HXR_F32 &&
         b.type().size() >= kLeastCompactWeights && b.shape()[0] <= kLongestGemv;
}

/// Whether `other` multiplies the same input as `node`, and takes it in the same form.
bool is_sibling(Node node, Node other) {
  if (other == node || other.op() != node.op() || other.input(0) != node.input(0)) {
    return false;
  }
  if (!is(node, OpKind::kBlockMatMul)) {
    return has_large_matrix(other);
  }
  const base::BlockQuantized a(node);
  const base::BlockQuantized b(other);
  return a.bits() == b.bits() && a.block() == b.block() && a.allows_int8() == b.allows_int8();
}

CompactWeights pack(Compiler& compiler, Node node, Value bias) {
  if (is(node, OpKind::kBlockMatMul)) {
    return pack_codes(compiler, base::BlockQuantized(node), bias);
  }
  const sdk::Constant matrix = base::MatMul(node).b().load();
  return pack_floats(compiler, matrix, narrowest_type(matrix.elements<const float>()), bias);
}

/// Returns the view as one matrix with contiguous rows, if it can be that.
std::optional<View> as_matrix(const View& view) {
  const Dims leading = Dims(view.shape).first(view.shape.size() - 1);
  const auto matrix = view.reshaped(Axes{count_elements(leading), view.shape.back()});
  return matrix && matrix->is_contiguous(1) ? matrix : std::nullopt;
}

View as_matrix_or_copy(Planner& planner, const View& view) {
  const std::optional<View> matrix = as_matrix(view);
  return matrix ? *matrix
                : as_matrix(planner.copy(view, row_major(view.shape.size()))).value_or(view);
}

bool allows_int8(Node node) {
  return is(node, OpKind::kBlockMatMul) && base::BlockQuantized(node).allows_int8();
}

/// A matmul that has no siblings, and so may wait for a residual.
Operation compile_alone(Compiler& compiler, Node node) {
  const FusedEpilogue fused(compiler, /*takes_bias=*/true);
  return [node, fused, weights = pack(compiler, node, fused.bias())](Planner& planner) {
    const View input = as_matrix_or_copy(planner, planner.view(node.input(0)));
    const Order order = row_major(node.output().rank());
    fused.plan(planner, order, [&](const Epilogue& given) {
      const bool is_in_place = as_matrix(given.output).has_value();
      const View result =
          is_in_place ? given.output : planner.temporary(HXR_F32, given.output.shape, order);
      Epilogue epilogue = given;
      epilogue.output = as_matrix_or_copy(planner, result);
      epilogue.residual =
          given.has_residual ? as_matrix_or_copy(planner, given.residual) : epilogue.output;
      plan_projections(planner, {input, allows_int8(node)}, {{&weights, epilogue}});
      planner.add_copy_step(result, given.output);
    });
  };
}

/// Matmuls of one input, with their biases and activations. Two of them may be a gated layer.
class Siblings {
 public:
  /// If there is a norm, the matmuls read its result.
  Siblings(Compiler& compiler, std::vector<Node> matmuls, std::optional<FusedLayerNorm> norm = {})
      : first_(matmuls.front()), norm_(std::move(norm)) {
    std::ranges::sort(matmuls, {}, [](Node matmul) { return matmul.output().id(); });
    sdk::EpilogueRules rules = activation_rules(compiler.kernels());
    rules.bias = true;
    std::vector<sdk::Epilogue> found;
    for (const Node matmul : matmuls) {
      found.push_back(compiler.fuse_sibling(matmul, rules));
      const sdk::Epilogue& own = found.back();
      members_.push_back({pack(compiler, matmul, own.bias),
                          unary_function_of(compiler.kernels(), own.activation), own.output()});
    }
    for (Member& member : members_) {
      take_gate(compiler, member);
    }
    std::vector<Value> results;
    for (const Member& member : members_) {
      if (member.output) {
        results.push_back(member.output);
      }
    }
    compiler.run_at_head(std::move(results));
  }

  void operator()(Planner& planner) const {
    const ProjectionInput input{
        as_matrix_or_copy(planner, planner.view(norm_ ? norm_->x() : first_.input(0))),
        allows_int8(first_), norm_ ? std::optional(norm_->parameters()) : std::nullopt};
    std::vector<Projection> projections;
    for (const Member& member : members_) {
      if (!member.output) {
        continue;
      }
      const View output = as_matrix_or_copy(planner, planner.produce_dense(member.output));
      Projection& projection = projections.emplace_back(
          Projection{&member.weights, {output, output, false, {}, member.activation}});
      if (member.gate) {
        projection.gate = &members_[*member.gate].weights;
        projection.gate_activation = members_[*member.gate].activation;
      }
    }
    plan_projections(planner, input, std::move(projections));
  }

 private:
  struct Member {
    CompactWeights weights;
    UnaryFunction activation;
    Value output;  ///< Null for a gate.
    std::optional<size_t> gate;
  };

  void take_gate(Compiler& compiler, Member& member) {
    const Node product = member.output ? member.output.only_user() : Node();
    if (!member.activation.is_identity() || !is(product, OpKind::kMul) ||
        !compiler.is_free(product)) {
      return;
    }
    const Value factor = base::Binary(product).other_than(member.output);
    const auto gate = std::ranges::find(members_, factor, &Member::output);
    if (gate != members_.end() && !gate->gate && factor.only_user() &&
        gate->weights.columns == member.weights.columns) {
      compiler.take(product);
      member.output = product.output();
      member.gate = gate - members_.begin();
      gate->output = {};
    }
  }

  Node first_;
  std::optional<FusedLayerNorm> norm_;
  std::vector<Member> members_;
};

Operation compile_compact(Compiler& compiler, Node node) {
  compiler.keep(node.input(0));
  std::vector<Node> matmuls{node};
  for (const Node reader : node.input(0).users()) {
    if (compiler.is_free(reader) && is_sibling(node, reader)) {
      matmuls.push_back(reader);
    }
  }
  return matmuls.size() > 1 ? Siblings(compiler, matmuls) : compile_alone(compiler, node);
}

/// Whether the value is only the input of compact matmuls that can be one operation.
bool is_only_projected(const Compiler& compiler, Value value) {
  if (value.is_output() || value.users().empty()) {
    return false;
  }
  const Node first = value.users().front();
  const bool is_compact =
      is(first, OpKind::kBlockMatMul) || (compiler.is_decoder() && has_large_matrix(first));
  return is_compact && first.input(0) == value &&
         std::ranges::all_of(value.users(), [&](Node reader) {
           return compiler.is_free(reader) && (reader == first || is_sibling(first, reader));
         });
}

Operation compile_layer_norm(Compiler& compiler, Node node) {
  FusedLayerNorm norm(compiler, node);
  if (!norm.is_along_rows() || !is_only_projected(compiler, norm.result())) {
    return norm;
  }
  return Siblings(compiler, {norm.result().users().begin(), norm.result().users().end()}, norm);
}

/// A decoder reads all its weights for each token, so even weights of 32 bits gain by the GEMV.
Operation compile_any_matmul(Compiler& compiler, Node node) {
  if (!has_large_matrix(node) || compiler.find_archived(node) != nullptr) {
    return compile_matmul(compiler, node);
  }
  const sdk::Constant matrix = base::MatMul(node).b().load();  // Held, so that it is read once.
  const bool is_compact = compiler.is_decoder() ||
                          (!compiler.machine().uses_fp16 &&
                           narrowest_type(matrix.elements<const float>()) != CompactType::kF32);
  return is_compact ? compile_compact(compiler, node) : compile_matmul(compiler, node);
}

void check_block_matmul(Node node) {
  const base::BlockQuantized op(node);
  supported_if(op.codes().is_constant() && op.scales().is_constant() &&
                   (!op.zeros() || op.zeros().is_constant()),
               "the weights are not constant");
  supported_if(op.block() % 8 == 0, "a block of ", op.block(), " codes is not a multiple of 8");
  supported_if(op.codes().type().size() > 0, "the weights are empty");
}

Operation compile_block_dequantize(Compiler& compiler, Node node) {
  compiler.keep_inputs(node);
  return [op = base::BlockQuantized(node), format = base::BlockFormat::of(node)](Planner& planner) {
    const View codes = planner.dense(op.codes());
    const View scales = planner.dense(op.scales());
    const View zeros = op.zeros() ? planner.dense(op.zeros()) : scales;
    const View output = planner.produce_dense(op.output());
    planner.add_step("block_dequantize", {codes, scales, zeros, output}, [=](const Frame& frame) {
      parallel_for_ranges(
          output.size() / format.k, kTaskElements / format.k, [&](Range rows, size_t) {
            for (int64_t row = rows.begin; row < rows.end; ++row) {
              const int64_t first = row * format.blocks();
              format.dequantize_row(frame.data<uint8_t>(codes) + row * format.row_bytes(),
                                    frame.data<float>(scales) + first,
                                    op.zeros() ? frame.data<float>(zeros) + first : nullptr,
                                    frame.data<float>(output) + row * format.k);
            }
          });
    });
  };
}

}  // namespace

OperatorRows compact_operators() {
  return {
      {OpKind::kMatMul, compile_any_matmul},
      {OpKind::kLayerNorm, compile_layer_norm},
      {OpKind::kBlockMatMul, compile_compact, check_block_matmul},
      {OpKind::kBlockDequantize, compile_block_dequantize},
  };
}

}  // namespace hexrun::cpu
