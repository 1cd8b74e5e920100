#include "proxy/device.hpp"

namespace hexrun::isolation {

Program::Program(const Device& device, const sdk::Graph& partition,
                 std::optional<sdk::BlobReader> blob)
    : device_(device), graph_(write_partition(partition)), remote_(device.new_id()) {
  for (const sdk::Value value : graph_.values) {
    constants_.push_back(value.is_constant() ? value.load() : sdk::Constant());
  }
  if (blob) {
    for (sections_.emplace(); !blob->has_ended();) {
      const std::span<const char> section = blob->next<char>();
      sections_->emplace_back(section.data(), section.size());
    }
  }
  try {
    Reader reply = compile_in(device_.worker());
    named_units_ = read_units(reply);
  } catch (const Error& error) {
    // The host answers a fault of the compiler by moving the nodes to the next device.
    throw Error(error.status() == HXR_ERROR_DEVICE ? HXR_ERROR_INTERNAL : error.status(),
                error.what());
  }
}

Reader Program::compile_in(const std::shared_ptr<Worker>& worker) const {
  const Services::Loan loan(*device_.services(), remote_.id,
                            [&](size_t number) { return constants_.at(number); });
  Writer request(Request::kCompile, remote_.id, graph_.message, sections_.has_value());
  if (sections_) {
    request.put(sections_->size());
    std::ranges::for_each(*sections_, [&](std::string_view section) { request.put(section); });
  }
  Reader reply = worker->ask(request);
  remote_.home = worker;
  return reply;
}

// Whatever keeps a new worker from where the last one was, the request can finish elsewhere.
std::shared_ptr<Worker> Program::worker() const {
  try {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<Worker> present = device_.worker_for_request();
    if (remote_.home.lock() != present) {
      compile_in(present);
    }
    return present;
  } catch (const Error& error) {
    fail(error.status() == HXR_ERROR_CANCELLED ? error.status() : HXR_ERROR_DEVICE, error.what());
  }
}

std::vector<Unit> Program::read_units(Reader& reply) const {
  std::vector<Unit> units;
  for (size_t left = reply.count(); left > 0; --left) {
    Unit& unit = units.emplace_back(reply.string());
    for (const size_t number : reply.list<size_t>()) {
      if (number >= graph_.values.size() || !graph_.values[number].producer()) {
        fail(HXR_ERROR_INTERNAL, "the backend's unit '", unit.kernel,
             "' has a node of another graph");
      }
      unit.nodes.push_back(graph_.values[number].producer().get());
    }
    unit.nanoseconds = reply.get<uint64_t>();
    if (reply.flag()) {
      unit.cycles = {sizeof(hxr_cycles), reply.get<uint32_t>(), reply.get<uint64_t>(),
                     reply.get<uint64_t>(), reply.get<uint64_t>()};
    }
  }
  return units;
}

std::vector<sdk::NamedUnit> Program::named_units() const {
  std::vector<sdk::NamedUnit> named;
  for (const Unit& unit : named_units_) {
    named.push_back({unit.kernel.c_str(), unit.nodes});
  }
  return named;
}

}  // namespace hexrun::isolation
