#include "api/options.hpp"

#include <cfloat>
#include <sstream>

#include "api/arguments.hpp"
#include "base/boundary.hpp"
#include "diagnostics/memory_guards.hpp"

namespace hexrun::core {
namespace {

std::vector<std::string> device_names(const char* list) {
  std::vector<std::string> names;
  std::istringstream entries{std::string(or_empty(list))};
  for (std::string name; std::getline(entries >> std::ws, name, ',');) {
    names.push_back(name.substr(0, name.find_last_not_of(' ') + 1));
  }
  return names;
}

std::optional<Ranges> int8_ranges(const hxr_session_options& plain) {
  const std::string_view precision = plain.precision != nullptr ? plain.precision : "fp32";
  if (precision != "fp32" && precision != "fp16" && precision != "int8") {
    fail(HXR_ERROR_USAGE, "the precision '", precision, "' is none of fp32, fp16 and int8");
  }
  if (precision != "int8" && plain.num_ranges > 0) {
    fail(HXR_ERROR_USAGE, "the precision '", precision, "' takes no ranges");
  }
  Ranges ranges;
  const double* next = plain.ranges;
  for (const std::string& name :
       strings_of<std::string>(plain.range_names, plain.num_ranges, "range_names")) {
    if (next == nullptr ||
        !(-FLT_MAX / 2 <= next[0] && next[0] <= next[1] && next[1] <= FLT_MAX / 2)) {
      fail(HXR_ERROR_USAGE, "the range of '", name, "' must be finite, with its least first");
    }
    ranges[name] = {next[0], next[1]};
    next += 2;
  }
  return precision == "int8" ? std::optional(ranges) : std::nullopt;
}

DeviceRequest device_request(const hxr_session_options& plain) {
  return {
      .names = device_names(plain.devices),
      .options =
          strings_of<std::string>(plain.device_options, plain.num_device_options, "device_options"),
      .fuse = (plain.flags & HXR_SESSION_NO_OPTIMIZE) == 0,
      .precision = std::string(or_empty(plain.precision)),
      .cache_folder =
          plain.cache_folder != nullptr ? plain.cache_folder : DiskCache::default_folder(),
      .isolates_named = (plain.flags & HXR_SESSION_ISOLATE) != 0,
      .isolated = device_names(plain.isolated),
      .hang_timeout_ms =
          plain.isolation_timeout_ms > 0 ? plain.isolation_timeout_ms : kDefaultHangTimeoutMs,
  };
}

Pins pins_of(const hxr_session_options& plain) {
  Pins pins;
  for (const hxr_pin& pin : adopt_all(plain.pins, plain.num_pins)) {
    (pin.node != nullptr ? pins.nodes[pin.node] : pins.operators[&given(pin.op, "op")]) =
        &given(pin.device, "device");
  }
  return pins;
}

std::set<int64_t> buckets_of(const hxr_session_options& plain) {
  const auto sizes = list_of(plain.buckets, plain.num_buckets, "buckets");
  for (const int64_t size : sizes) {
    if (!is_bucket(size)) {
      fail(HXR_ERROR_USAGE, "the bucket ", size, " is not from 1 to ", kLargestBucket);
    }
  }
  return {sizes.begin(), sizes.end()};
}

}  // namespace

SessionOptions session_options(const hxr_session_options& plain) {
  return {
      .devices = device_request(plain),
      .passes = {.optimize = (plain.flags & HXR_SESSION_NO_OPTIMIZE) == 0,
                 .int8 = int8_ranges(plain),
                 .pins = pins_of(plain)},
      .allow_fallback = (plain.flags & HXR_SESSION_NO_FALLBACK) == 0,
      .threads = plain.thread_pool != nullptr ? plain.thread_pool->threads
                                              : std::make_shared<ThreadArena>(plain.threads),
      .cached_shapes = plain.cached_shapes,
      .fetches = strings_of<std::string>(plain.fetches, plain.num_fetches, "fetches"),
      .memory_limit = plain.memory_limit,
      .timeout_ms = plain.timeout_ms,
      .cancellation = CancellationToken(plain.cancelled, plain.context),
      .buckets = buckets_of(plain),
  };
}

RunRequest run_request(const hxr_run_options& plain, uint64_t timeout_ms) {
  RunRequest request;
  RunContext& context = request.context;
  context.cancellation = CancellationToken(plain.cancelled, plain.context, timeout_ms);
  context.ticket = Ticket::issue(plain.priority);
  context.profile = (plain.flags & HXR_RUN_PROFILE) != 0;
  context.make_monitor = (plain.flags & HXR_RUN_GUARD) != 0 ? make_memory_guards : nullptr;
  request.keep_on_device = (plain.flags & HXR_RUN_KEEP_ON_DEVICE) != 0;
  request.bound_outputs = adopt_all(plain.bound_outputs, plain.num_bound_outputs);
  return request;
}

}  // namespace hexrun::core
