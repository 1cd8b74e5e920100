#include "commands/process.hpp"

#include <fmt/format.h>

#include <deque>

#include "deploy/config.hpp"
#include "deploy/deployment.hpp"
#include "deploy/marks.hpp"
#include "tensors/arguments.hpp"
#include "tensors/npy.hpp"
#include "text/files.hpp"
#include "text/parsing.hpp"
#include "text/progress.hpp"

namespace hexrun::cli {
namespace {

namespace fs = std::filesystem;

/// So that one file is decoded, or waits for a device, while another computes.
constexpr size_t kFilesInFlight = 2;

struct Item {
  fs::path file;
  fs::path name;  ///< Within the --input that it came from.
};

bool is_folder(const fs::path& path) {
  std::error_code missing;
  return fs::is_directory(path, missing);
}

/// Links to folders are not followed, since they may form a loop.
void collect(const Item& folder, const Options& options, std::vector<Item>& items) {
  for (const fs::path& entry : entries_of(folder.file)) {
    const Item item{entry, folder.name / entry.filename()};
    std::error_code missing;
    if (!is_folder(entry) && !fs::is_other(entry, missing)) {
      items.push_back(item);
    } else if (is_folder(entry) && !fs::is_symlink(entry) &&
               !is_same_file(entry, options.draw.value_or(""))) {
      collect(item, options, items);
    }
  }
}

std::vector<Item> items_of(const Options& options) {
  std::vector<Item> items;
  for (const fs::path input : options.inputs) {
    if (is_folder(input)) {
      collect({input}, options, items);
    } else {
      items.push_back({input, input.filename()});
    }
  }
  return items;
}

/// A name that is not a PNG's keeps its ending, so that `a.jpg` and `a.png` stay apart.
fs::path drawing_of(const Item& item, const Options& options, bool is_alone) {
  fs::path given = *options.draw;
  if (is_alone && given.extension() == ".png") {
    return given;
  }
  return (given / item.name).concat(item.name.extension() == ".png" ? "" : ".png");
}

void check_drawings(const std::vector<Item>& items, const Options& options, bool is_alone) {
  std::set<fs::path> taken;
  std::error_code ignored;
  for (const Item& item : items) {
    taken.insert(fs::weakly_canonical(fs::absolute(item.file), ignored));
  }
  for (const Item& item : items) {
    const fs::path drawing = drawing_of(item, options, is_alone);
    usage_if(!taken.insert(fs::weakly_canonical(fs::absolute(drawing), ignored)).second,
             "--draw: '", drawing.string(), "' would replace an input or another drawing");
  }
}

Json answer_for(const deploy::Deployment& deployment, const Item& item,
                const std::optional<fs::path>& drawing) {
  const auto of_pixels = [&](const TensorView& pixels) {
    Json answer = deployment.run(pixels);
    if (drawing) {
      make_folder(fs::absolute(*drawing).parent_path());
      write_file(*drawing, {deployment.draw(pixels, answer)});
    }
    return answer;
  };
  const std::string file = read_file(item.file);
  Json answer{{"input", item.file.string()}};
  if (!is_npy(file)) {
    answer.update(of_pixels(deployment.decode(file)[0].tensor));
    return answer;
  }
  const Array array = parse_npy(file);
  const deploy::Stage& first = deployment.stages()[0];
  if (array.dtype == HXR_U8 && array.shape.size() == 3 && first.settings().contains("before")) {
    answer.update(of_pixels(array.view()));
  } else {
    require(!drawing, "it holds no picture to draw on");
    const hxr_dtype wanted = first.inputs().empty() ? array.dtype : first.inputs()[0].dtype;
    answer.update(deployment.run_on_tensors({narrowed(array, wanted, item.file).view()}));
  }
  return answer;
}

/// A failed device or a full disk would fail every file, and so ends the work.
template <class Answer>
Outcome process_many(const std::vector<Item>& items, const Answer& answer_of) {
  const auto attempt = [&](const Item& item) -> Json {
    try {
      return answer_of(item);
    } catch (const Error& error) {
      if (error.status() == HXR_ERROR_DEVICE || error.status() == HXR_ERROR_USAGE) {
        throw;
      }
      return {{"input", item.file.string()}, {"error", error.what()}};
    }
  };
  Progress progress("Running", items.size());
  std::deque<std::future<Json>> in_flight;
  std::vector<std::string> failures;
  auto next = items.begin();
  while (next != items.end() || !in_flight.empty()) {
    while (next != items.end() && in_flight.size() < kFilesInFlight) {
      in_flight.push_back(std::async(std::launch::async, attempt, *next++));
    }
    const Json answer = in_flight.front().get();
    in_flight.pop_front();
    fmt::print("{}\n", dump_line(answer));
    usage_if(std::fflush(stdout) != 0, "cannot write the result");
    if (answer.contains("error")) {
      failures.push_back(text("'", plain(answer["input"]), "': ", plain(answer["error"])));
    }
    progress.advance();
  }
  if (failures.empty()) {
    return {};
  }
  return {{},
          kBadModelOrInput,
          text(failures.size(), " of ", items.size(), " files failed; the first is ", failures[0])};
}

void print_result(const Json& result) {
  if (result.is_array() && !result.empty() && result[0].contains("probability")) {
    print_classes(result);
  } else if (result.is_array()) {
    Table table({">Left", ">Top", ">Right", ">Bottom", "Found"});
    for (const Json& place : result) {
      const auto [x0, y0, x1, y1, x2, y2, x3, y3] = deploy::corners_of(place);
      table.add({plain(std::min(x0, x3)), plain(std::min(y0, y1)), plain(std::max(x1, x2)),
                 plain(std::max(y2, y3)), deploy::caption_of(place)});
    }
    table.print();
  } else if (result.value("runs", Json()).is_array()) {
    Table table({">Pixels", ">Class", "Label"});
    for (const Json& row : result["classes"]) {
      table.add({plain(row["pixels"]), plain(row["class"]),
                 row["label"].is_null() ? "" : plain(row["label"])});
    }
    table.print();
  } else {
    Table table({"Output", "Type (--json gives the values)"});
    for (const auto& [name, tensor] : result.items()) {
      table.add({name, type_text(tensor)});
    }
    table.print();
  }
}

}  // namespace

bool should_process(const Options& options) {
  return options.config && (deploy::has_processing(options.deployment) ||
                            std::ranges::any_of(options.inputs, is_folder));
}

Outcome process(const Options& options) {
  usage_if(options.inputs.empty(), "--input is missing: give a picture, or a folder of them");
  usage_if(
      options.profile || options.trace || options.output_dir || !options.expected.empty() ||
          !options.shapes.empty() || !options.lods.empty() || !options.session.fetches.empty(),
      "--profile, --trace, --output-dir, --expect, --shape, --lod and --fetch are for a "
      "model's tensors, and this deployment gives answers; try 'hexrun bench' or --model alone");
  const std::vector<Item> items = items_of(options);
  const bool is_alone = options.inputs.size() == 1 && !is_folder(options.inputs[0]);
  require(!items.empty(), "there are no files in '", join(options.inputs, "' or '"), "'");
  if (options.draw) {
    check_drawings(items, options, is_alone);
  }
  const auto load = [&] { return deploy::Deployment(options.deployment); };
  const deploy::Deployment deployment = in_context(load, "the deployment '", *options.config, "'");
  const auto answer_of = [&](const Item& item) {
    return answer_for(
        deployment, item,
        options.draw ? std::optional(drawing_of(item, options, is_alone)) : std::nullopt);
  };
  if (!is_alone) {
    return process_many(items, answer_of);
  }
  return {in_context([&] { return answer_of(items[0]); }, "input '", options.inputs[0], "'")};
}

void print_answer(const Json& answer) {
  if (answer.contains("lines")) {
    std::ranges::for_each(answer["lines"], [](const Json& line) { print_line(plain(line)); });
    return;
  }
  for (const auto& [name, result] : answer["results"].items()) {
    if (result.empty()) {
      notice(text("'", name, "' found nothing"));
    } else if (answer["results"].size() > 1) {
      print_line(name + ":");
    }
    print_result(result);
  }
}

}  // namespace hexrun::cli
