// The operator `cached_attention`. One plan serves every length of its cache, because the step
// reads the growing operands' shapes from each call.
#include "cpu/attention/cache.hpp"
#include "cpu/attention/flash.hpp"
#include "cpu/attention/layout.hpp"
#include "cpu/plan/operator_table.hpp"
#include "internal/float16.hpp"

namespace hexrun::cpu {
namespace {

/// An operand whose shape may change from run to run, if it is an input of the partition.
class GrowingOperand {
 public:
  GrowingOperand(Planner& planner, Value value)
      : input_(value ? planner.input_index(value) : std::nullopt) {
    if (value && !input_) {
      view_ = planner.dense(value);
    }
  }

  /// Returns null if the node lacks the operand. `room` holds the result if the call does not.
  const hxr_tensor* find(const Frame& frame, TensorView& room) const {
    if (view_) {
      const Pointer elements = frame.pointer(*view_);
      return &(room = TensorView(elements.dtype(), view_->shape, elements.address()));
    }
    return input_ ? frame.call().get()->inputs[*input_] : nullptr;
  }

  const std::optional<View>& view() const { return view_; }

 private:
  std::optional<size_t> input_;
  std::optional<View> view_;
};

/// Makes one of the two presents, and holds its memory while the attention reads it.
class Present {
 public:
  /// A stream gets a buffer. Anyone else gets a dense tensor, which is written in place if it is
  /// f32.
  Present(const Frame& frame, const std::string& device, std::optional<size_t> output,
          const hxr_tensor* past, const View& added, const base::CacheStep& step)
      : call_(frame.call()),
        output_(output),
        dtype_(past != nullptr ? past->dtype : HXR_F32),
        shape_{added.shape[0], added.shape[1], step.length, added.shape[3]} {
    const TensorView type(dtype_, shape_);
    if (output && !call_.may_keep(*output)) {
      dense_ =
          (call_.has_output(*output) ? call_.output(*output) : call_.allocate_output(*output, type))
              .data;
    }
    if (dense_ == nullptr || dtype_ != HXR_F32) {
      buffer_ = CacheBuffer::extend(device, past, type, step);
      rows_ = buffer_->rows();
      return;
    }
    rows_.heads = {static_cast<float*>(dense_), shape_[1] * step.length * shape_[3],
                   step.length * shape_[3], shape_[3]};
    copy_past(past, shape_, step.starts, rows_.heads);
    for (int64_t i = 0; i < shape_[0] * shape_[1]; ++i) {
      const int64_t batch = i / shape_[1];
      std::fill(rows_.heads.at(batch, i % shape_[1], step.ends[batch]),
                rows_.heads.at(batch, i % shape_[1], step.length), 0.0F);
    }
  }

  /// One sequence or one head serves all those of the queries.
  Heads<const float> heads() const {
    const Heads<float>& own = rows_.heads;
    return Heads<const float>::of(own.data, shape_,
                                  Axes{own.batch_stride, own.head_stride, own.token_stride});
  }

  /// Writes the new tokens after those that each sequence keeps.
  void add(const Frame& frame, const View& added, const Rotation& rotation,
           const AttentionKernels& kernels, Dims starts) const {
    const Heads<const float> from = heads_of(frame, added);
    const int64_t heads = shape_[1];
    const int64_t tokens = added.shape[2];
    const int64_t size = shape_[3];
    const auto add_rows = [&](Range rows, size_t) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        const int64_t token = row % tokens;
        const int64_t head = row / tokens % heads;
        const int64_t batch = row / tokens / heads;
        const float* given = from.at(batch, head, token);
        float* stored = rows_.heads.at(batch, head, starts[batch] + token);
        rotation.apply(kernels, batch, token, {given, given + size}, stored);
        round(stored);
      }
    };
    parallel_for_ranges(shape_[0] * heads * tokens, kTaskElements / (2 * size + 1), add_rows);
  }

  void hand_over() {
    if (buffer_ && dense_ != nullptr) {
      sdk::check(buffer_->read(buffer_.get(), dense_));
    } else if (buffer_ && output_) {
      call_.get()->keep(call_.get(), *output_, buffer_.release());
    }
  }

 private:
  /// A cache of 16 bits is held in fp32, but with only the precision that it has as a tensor.
  void round(float* row) const {
    for (int64_t i = 0; dtype_ != HXR_F32 && i < shape_[3]; ++i) {
      row[i] = decode_float16(dtype_, encode_float16(dtype_, row[i]));
    }
  }

  sdk::Call call_;
  std::optional<size_t> output_;
  hxr_dtype dtype_;
  Axes shape_;
  void* dense_ = nullptr;
  std::unique_ptr<CacheBuffer> buffer_;
  CacheBuffer::Rows rows_;
};

class CachedAttentionWork {
 public:
  CachedAttentionWork(Planner& planner, const base::CachedAttention& op)
      : machine_(planner.machine()),
        queries_(broadcast_rows(planner, op.queries(), op.output())),
        keys_(broadcast_rows(planner, op.keys(), op.cosines())),
        values_(rows_of(planner, op.values())),
        output_(planner.produce(op.output(), attention_output_order(op.output()))),
        mask_(planner, op.mask()),
        past_keys_(planner, op.past_keys()),
        past_values_(planner, op.past_values()),
        starts_(planner, op.starts()),
        length_(planner, op.length()),
        has_short_mask_(op.short_mask()),
        is_interleaved_(op.interleaved()),
        copies_(op.has_cache() || op.cosines()),
        attention_(planner, shape_for(op)) {
    if (op.cosines()) {
      tables_ = {rows_of(planner, op.cosines()), rows_of(planner, op.sines())};
    }
    for (size_t i = 0; op.has_cache() && i < presents_.size(); ++i) {
      presents_[i] = planner.leave_to_step(op.output(i + 1));
    }
  }

  std::vector<View> touched() const {
    std::vector<View> views{queries_, keys_, values_, output_, attention_.workspace()};
    views.insert(views.end(), tables_.begin(), tables_.end());
    for (const GrowingOperand* operand : {&mask_, &past_keys_, &past_values_, &starts_, &length_}) {
      if (const std::optional<View>& view = operand->view()) {
        views.push_back(*view);
      }
    }
    return views;
  }

  void operator()(const Frame& frame) const {
    std::array<TensorView, 5> room;
    const hxr_tensor* past_keys = past_keys_.find(frame, room[0]);
    const auto step_of = [&](const View& sequences) {
      return base::CacheStep(sequences.shape[0], keys_.shape[2], past_keys,
                             starts_.find(frame, room[1]), length_.find(frame, room[2]));
    };
    const base::CacheStep step = step_of(queries_);
    Shape ends = step.ends;
    sdk::HostMemory<std::byte> fetched_mask;
    AttentionOperands operands{.queries = heads_of(frame, queries_),
                               .keys = heads_of(frame, keys_),
                               .values = heads_of(frame, values_),
                               .output = heads_of(frame, output_),
                               .mask = mask_of(mask_.find(frame, room[3]), ends, fetched_mask),
                               .rotation = rotation_of(frame),
                               .starts = step.starts,
                               .ends = ends,
                               .has_keys = step.length > 0};
    if (!copies_) {
      return attention_.run(frame, operands);
    }
    const base::CacheStep of_keys = step_of(keys_);
    const base::CacheStep of_values = step_of(values_);
    Present keys(frame, machine_.device, presents_[0], past_keys, keys_, of_keys);
    Present values(frame, machine_.device, presents_[1], past_values_.find(frame, room[4]), values_,
                   of_values);
    keys.add(frame, keys_, operands.rotation, *machine_.kernels.attention, of_keys.starts);
    values.add(frame, values_, {}, *machine_.kernels.attention, of_values.starts);
    operands.keys = keys.heads();
    operands.values = values.heads();
    attention_.run(frame, operands);
    keys.hand_over();
    values.hand_over();
  }

 private:
  static View rows_of(Planner& planner, Value value) {
    return planner.contiguous(value, row_major(4));
  }

  /// `other` may be null.
  static View broadcast_rows(Planner& planner, Value value, Value other) {
    const View rows = rows_of(planner, value);
    return other ? rows.broadcast_to(base::broadcast_tokens(rows.shape, planner.shape(other)))
                 : rows;
  }

  AttentionShape shape_for(const base::CachedAttention& op) const {
    return {.batch = queries_.shape[0],
            .heads = queries_.shape[1],
            .kv_heads = std::max(keys_.shape[1], values_.shape[1]),
            .queries = queries_.shape[2],
            .key_size = keys_.shape[3],
            .value_size = values_.shape[3],
            .scale = static_cast<float>(op.scale()),
            .softcap = static_cast<float>(op.softcap()),
            .is_causal = op.causal(),
            .window = op.window(),
            .guard = op.guard()};
  }

  Rotation rotation_of(const Frame& frame) const {
    if (tables_.empty()) {
      return {};
    }
    return {heads_of(frame, tables_[0]), heads_of(frame, tables_[1]), tables_[0].shape[3],
            is_interleaved_};
  }

  /// A short mask hides the later keys, so this may shorten `ends`.
  AttentionMask mask_of(const hxr_tensor* tensor, Shape& ends,
                        sdk::HostMemory<std::byte>& fetched) const {
    if (tensor == nullptr) {
      return {};
    }
    const TensorView given = on_host(*tensor, fetched);
    AttentionMask mask{.key_stride = given.dims[3] == 1 ? 0 : 1};
    if (given.dtype == HXR_BOOL) {
      mask.booleans =
          Heads<const uint8_t>::of(static_cast<const uint8_t*>(given.data), given.shape());
    } else {
      mask.biases = Heads<const float>::of(static_cast<const float*>(given.data), given.shape());
    }
    for (int64_t& end : ends) {
      end = has_short_mask_ ? std::min(end, given.dims[3]) : end;
    }
    return mask;
  }

  const Machine& machine_;
  View queries_;
  View keys_;
  View values_;
  View output_;
  GrowingOperand mask_;
  GrowingOperand past_keys_;
  GrowingOperand past_values_;
  GrowingOperand starts_;
  GrowingOperand length_;
  bool has_short_mask_;
  bool is_interleaved_;
  bool copies_;  ///< Otherwise K and V are read where they lie.
  FlashAttention attention_;
  std::vector<View> tables_;                       ///< The cosines and the sines, if any.
  std::array<std::optional<size_t>, 2> presents_;  ///< Their places among the call's outputs.
};

Operation compile_cached_attention(Compiler& compiler, Node node) {
  compiler.keep_inputs(node);
  return [op = base::CachedAttention(node)](Planner& planner) {
    CachedAttentionWork work(planner, op);
    const std::vector<View> touched = work.touched();
    planner.add_step("attention", touched, std::move(work));
  };
}

void check_cached_attention(Node node) {
  const base::CachedAttention op(node);
  supported_if(
      !op.has_cache() || (op.present_keys().users().empty() && op.present_values().users().empty()),
      "another node reads the cache");
}

}  // namespace

OperatorRows cached_attention_operators() {
  return {{OpKind::kCachedAttention, compile_cached_attention, check_cached_attention}};
}

}  // namespace hexrun::cpu
