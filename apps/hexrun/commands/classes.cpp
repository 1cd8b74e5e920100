#include "commands/classes.hpp"

#include <cmath>
#include <numeric>

#include "text/files.hpp"
#include "text/parsing.hpp"

namespace hexrun::cli {
namespace {

constexpr int64_t kDefaultTop = 5;

bool is_utf8_text(std::string_view line) {
  const Json string = line;
  return line.find('\0') == std::string_view::npos &&
         string.dump(-1, ' ', false, Json::error_handler_t::ignore) == dump(string);
}

std::vector<std::string> read_labels(const std::string& path, size_t classes) {
  const std::string file = read_file(path);
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  const size_t start = file.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  std::vector<std::string> labels;
  for (const std::string_view line : split(std::string_view(file).substr(start), '\n')) {
    require(is_utf8_text(line), "line ", labels.size() + 1,
            " is not UTF-8; save the file as UTF-8");
    labels.emplace_back(trim(line));
  }
  while (!labels.empty() && labels.back().empty()) {
    labels.pop_back();
  }
  require(labels.size() == classes, "it has ", labels.size(), " lines, but the output has ",
          classes, " classes, and each needs one line");
  return labels;
}

std::vector<double> probabilities_of(std::span<const double> scores) {
  std::vector<double> values(scores.begin(), scores.end());
  const auto total = [&] { return std::reduce(values.begin(), values.end()); };
  if (std::ranges::min(values) >= 0 && std::abs(total() - 1) < 1e-2) {
    return values;
  }
  const double largest = std::ranges::max(values);
  std::ranges::for_each(values, [&](double& value) { value = std::exp(value - largest); });
  std::ranges::for_each(values, [sum = total()](double& value) { value /= sum; });
  return values;
}

Json rank(std::span<const double> scores, const std::vector<std::string>& labels, size_t count) {
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t i) { return std::isnan(scores[i]) ? -HUGE_VAL : scores[i]; });
  order.resize(std::min(count, order.size()));
  const std::vector<double> probabilities = probabilities_of(scores);
  Json rows = Json::array();
  for (const size_t index : order) {
    rows.push_back({{"class", index},
                    {"label", labels.empty() ? Json() : Json(labels[index])},
                    {"score", scores[index]},
                    {"probability", probabilities[index]}});
  }
  return rows;
}

}  // namespace

Json best_classes(const Port& output, const Options& options) {
  // The classes are the last axis, but for any of extent 1 after it, as in [batch, 1000, 1, 1].
  Dims shape = output.tensor.shape();
  while (shape.size() > 2 && shape.back() == 1) {
    shape = shape.first(shape.size() - 1);
  }
  require(!shape.empty() && shape.size() <= 2 && shape.back() > 1,
          "--top needs an output of [batch, classes], with two classes or more, but '", output.name,
          "' is ", output.tensor);
  const auto classes = static_cast<size_t>(shape.back());
  std::vector<std::string> labels;
  if (const std::optional<std::string>& path = options.labels) {
    labels = in_context([&] { return read_labels(*path, classes); }, "cannot use the labels '",
                        *path, "'");
  }
  const std::vector<double> scores = to_doubles(output.tensor);
  Json items = Json::array();
  for (size_t first = 0; first < scores.size(); first += classes) {
    items.push_back(
        rank(std::span(scores).subspan(first, classes), labels, options.top.value_or(kDefaultTop)));
  }
  return items;
}

}  // namespace hexrun::cli
