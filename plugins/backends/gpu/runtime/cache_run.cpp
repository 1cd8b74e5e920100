#include "gpu/runtime/cache_run.hpp"

#include "gpu/plan/step_table.hpp"

namespace hexrun::gpu {
namespace {

// New memory makes a run record its commands again, so sizes are multiples of these.
constexpr size_t kTableUnit = size_t{64} << 10;
constexpr size_t kCacheUnit = size_t{512} << 10;

size_t in_whole_units(size_t bytes, size_t unit, const Limits& limits) {
  return std::min((bytes / unit + 1) * unit, limits.max_binding_bytes);
}

void check_fits(size_t bytes, std::string_view what, const Limits& limits) {
  if (bytes > limits.max_binding_bytes) {
    fail(HXR_ERROR_MEMORY, what, " takes ", bytes, " bytes, and the device binds at most ",
         limits.max_binding_bytes);
  }
}

void check_tokens(const Plan::Step& step, int64_t tokens, const Limits& limits) {
  if (tokens > step.max_tokens) {
    fail(HXR_ERROR_MEMORY, "the cache would have ", tokens,
         " tokens, and this device attends to at most ", step.max_tokens);
  }
  check_fits(tokens * step.layout.token_bytes(), text("a cache of ", tokens, " tokens"), limits);
}

}  // namespace

CacheRun::CacheRun(const Device& device, const Plan& plan, Workspace& workspace, sdk::Call call)
    : device_(device), workspace_(workspace), call_(call) {
  if (plan.steps.empty()) {
    return;
  }
  const Limits& limits = device.options.limits;
  for (const Plan::Step& step : plan.steps) {
    const auto add_lengths = [&] {
      lengths_.push_back(lengths_of(step, call.inputs()));
      check_tokens(step, longest_of(lengths_.back().ends), limits);
    };
    in_node(add_lengths, step.node.name());
  }
  table_ = make_step_table(plan.steps, lengths_, call.inputs());
  const size_t bytes = std::span(table_).size_bytes();
  check_fits(bytes, "the table of attention masks", limits);
  buffers_.resize(kFirstCacheBuffer + plan.steps.size());
  buffers_[kTableBuffer] =
      workspace.late_buffer(kTableBuffer, in_whole_units(bytes, kTableUnit, limits));
  table_passage_ = passage_to({buffers_[kTableBuffer].get(), 0, bytes}, Access::kWrite);

  for (size_t index = 0; index < plan.steps.size(); ++index) {
    if (plan.steps[index].has_cache) {
      Cache& cache = caches_.emplace_back();
      cache.step = &plan.steps[index];
      cache.lengths = &lengths_[index];
      in_node([&] { place_cache(cache, kFirstCacheBuffer + index); }, cache.step->node.name());
    }
  }
  if (staging_bytes_ > 0) {
    staging_ = &workspace.late_staging((staging_bytes_ / kTableUnit + 1) * kTableUnit);
  }
}

std::shared_ptr<CacheMemory> CacheRun::memory_of_past(const Cache& cache) const {
  std::array<std::shared_ptr<CacheMemory>, kNumCacheParts> memories;
  for (const CachePart part : {kKeys, kValues}) {
    const std::optional<size_t> input = cache.step->past[part];
    const CacheTensor* past = input ? CacheTensor::from(call_.input(*input).buffer) : nullptr;
    if (past == nullptr || past->part() != part ||
        !std::ranges::equal(past->claim().ends(), cache.lengths->starts, std::greater_equal())) {
      return nullptr;
    }
    memories[part] = past->claim().memory();
  }
  const CacheMemory& memory = *memories[kKeys];
  const bool suits = memories[kKeys] == memories[kValues] && memory.layout == cache.step->layout &&
                     memory.pool->engine() == device_.engine;
  return suits ? memories[kKeys] : nullptr;
}

size_t CacheRun::bytes_for(const Cache& cache) const {
  const int64_t capacity = base::capacity_for(longest_of(cache.lengths->ends));
  return in_whole_units(capacity * cache.step->layout.token_bytes(), kCacheUnit,
                        device_.options.limits);
}

void CacheRun::place_cache(Cache& cache, size_t index) {
  const Plan::Step& step = *cache.step;
  const size_t past_bytes = longest_of(cache.lengths->starts) * step.layout.token_bytes();
  const size_t present_bytes = longest_of(cache.lengths->ends) * step.layout.token_bytes();
  const std::shared_ptr<CacheMemory> old = memory_of_past(cache);
  const auto in_place = old && present_bytes <= old->buffer->bytes
                            ? old->versions.add_in_place(*cache.lengths)
                            : std::nullopt;
  if (in_place) {
    cache.claim.emplace(old, *in_place);
  } else if (is_kept(step.present[kKeys]) || is_kept(step.present[kValues])) {
    const auto memory = std::make_shared<CacheMemory>(
        device_.tensors, device_.engine->allocate(bytes_for(cache), Memory::kDevice), step.layout);
    cache.claim.emplace(memory, memory->versions.add(cache.lengths->ends));
  }
  buffers_[index] =
      cache.claim ? cache.claim->memory()->buffer : workspace_.late_buffer(index, bytes_for(cache));

  if (const BufferRange past{buffers_[index].get(), 0, past_bytes}; !in_place && past_bytes > 0) {
    if (old) {
      cache.move = {{old->buffer.get(), 0, past_bytes}, past};
    } else {
      cache.past = passage_to(past, Access::kWrite);
    }
  }
  const auto is_read = [&](std::optional<size_t> output) { return output && !is_kept(output); };
  if (present_bytes > 0 && std::ranges::any_of(step.present, is_read)) {
    cache.present = passage_to({buffers_[index].get(), 0, present_bytes}, Access::kRead);
  }
}

CacheRun::Passage CacheRun::passage_to(const BufferRange& range, Access access) {
  if (access == Access::kWrite ? range.buffer->is_host_writable : range.buffer->is_host_readable) {
    return {range};
  }
  return {range, std::exchange(staging_bytes_, staging_bytes_ + aligned(range.bytes))};
}

BufferRange CacheRun::host_side(const Passage& passage) const {
  return passage.staging_offset
             ? BufferRange{staging_, *passage.staging_offset, passage.on_device.bytes}
             : passage.on_device;
}

void CacheRun::upload(Stream& stream, CopyList& list) {
  if (!table_passage_) {
    return;
  }
  std::vector<BufferRange> writable;
  const auto add = [&](const Passage& passage) {
    writable.push_back(host_side(passage));
    if (passage.staging_offset) {
      list.copies.push_back({writable.back(), passage.on_device});
      list.staged_bytes += passage.on_device.bytes;
    }
  };
  add(*table_passage_);
  std::vector<const Cache*> from_host;
  for (const Cache& cache : caches_) {
    if (cache.move) {
      list.copies.push_back(*cache.move);
    } else if (cache.past) {
      add(*cache.past);
      from_host.push_back(&cache);
    }
  }
  stream.access(writable, Access::kWrite, [&](size_t index, std::byte* memory) {
    if (index == 0) {
      std::ranges::copy(std::as_bytes(std::span(table_)), memory);
    } else {
      write_past(*from_host[index - 1], memory);
    }
  });
}

void CacheRun::write_past(const Cache& cache, std::byte* tokens) const {
  sdk::stop_if_cancelled();
  for (const CachePart part : {kKeys, kValues}) {
    base::Table<std::byte> storage;
    pack_cache(on_host(call_.input(*cache.step->past[part]), storage), cache.step->layout, part,
               longest_of(cache.lengths->starts), tokens);
  }
}

void CacheRun::prepare_download(CopyList& list) const {
  for (const Cache& cache : caches_) {
    if (cache.present && cache.present->staging_offset) {
      list.copies.push_back({cache.present->on_device, host_side(*cache.present)});
      list.staged_bytes += cache.present->on_device.bytes;
    }
  }
}

void CacheRun::download(Stream& stream) const {
  for (const Cache& cache : caches_) {
    if (cache.present) {
      const BufferRange range = host_side(*cache.present);
      stream.access({&range, 1}, Access::kRead,
                    [&](size_t /*index*/, std::byte* memory) { read_present(cache, memory); });
    } else {
      read_present(cache, nullptr);
    }
  }
}

void CacheRun::read_present(const Cache& cache, const std::byte* tokens) const {
  const CacheLayout& layout = cache.step->layout;
  const base::CacheStep& lengths = *cache.lengths;
  for (const CachePart part : {kKeys, kValues}) {
    const std::optional<size_t> output = cache.step->present[part];
    if (is_kept(output)) {
      call_.get()->keep(call_.get(), *output,
                        new CacheTensor(cache.claim->memory(), part, lengths.ends, lengths.length));
    } else if (output) {
      const Shape shape = layout.shape_of(part, lengths.length);
      unpack_cache(tokens, layout, part, lengths.ends,
                   call_.has_output(*output)
                       ? call_.output(*output)
                       : call_.allocate_output(*output, {layout.dtype, shape}));
    }
  }
}

}  // namespace hexrun::gpu
