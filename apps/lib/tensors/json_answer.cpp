#include "lib/tensors/json_answer.hpp"

namespace hexrun {
namespace {

void write_value(const Json& value, const TextSink& sink, int indent, size_t depth) {
  if (value.is_number_float()) {
    write_float(value.get<double>(), sink);
    return;
  }
  if (value.is_number_integer()) {
    sink(value.is_number_unsigned() ? std::to_string(value.get<uint64_t>())
                                    : std::to_string(value.get<int64_t>()));
    return;
  }
  if (!value.is_structured() || value.empty()) {
    sink(dump_line(value));
    return;
  }
  const auto break_line = [&](size_t level) {
    if (indent >= 0) {
      sink('\n' + std::string(level * indent, ' '));
    }
  };
  const char* before = value.is_object() ? "{" : "[";
  for (auto item = value.begin(); item != value.end(); ++item) {
    sink(before);
    before = ",";
    break_line(depth + 1);
    if (value.is_object()) {
      sink(dump_line(item.key()));
      sink(indent >= 0 ? ": " : ":");
    }
    write_value(*item, sink, indent, depth + 1);
  }
  break_line(depth);
  sink(value.is_object() ? "}" : "]");
}

}  // namespace

void write_answer(const Json& answer, const TextSink& sink, int indent) {
  write_value(answer, sink, indent, 0);
}

std::string dump_answer(const Json& answer, int indent) {
  std::string whole;
  const TextSink append = [&](std::string_view piece) { whole += piece; };
  write_answer(answer, append, indent);
  return whole;
}

}  // namespace hexrun
