#include "commands/process.hpp"

#include <fmt/format.h>

#include <deque>

#include "deploy/deployment.hpp"
#include "deploy/marks.hpp"
#include "drawing_mark.hpp"
#include "file_guard.hpp"
#include "folders.hpp"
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

/// A name that is not a PNG's keeps its ending, so that `a.jpg` and `a.png` stay apart.
fs::path drawing_of(const Item& item, const Options& options, bool is_alone) {
  fs::path given = *options.draw;
  if (is_alone && (given.extension() == ".png" || is_stream(given))) {
    return given;
  }
  return (given / item.name).concat(item.name.extension() == ".png" ? "" : ".png");
}

/// For each drawing, the first file that has it.
using Claims = std::map<fs::path, const Item*>;

struct Answer {
  Json document;
  std::string drawing;  ///< A PNG, if --draw asks for one.
};

Answer answer_for(const deploy::Deployment& deployment, const Item& item, const Options& options) {
  Answer answer{{{"input", item.file.string()}}};
  const auto of_pixels = [&](const TensorView& pixels) {
    Json results = deployment.run(pixels);
    answer.drawing = options.draw ? marked_as_drawing(deployment.draw(pixels, results)) : "";
    for (const auto& [key, value] : results.items()) {
      answer.document[key] = std::move(value);
    }
    return std::move(answer);
  };
  require(item.fault.empty(), item.fault);
  const std::string file = read_input(item.file, options.session.memory_limit);
  if (!is_npy(file)) {
    return of_pixels(deployment.decode(file)[0].tensor);
  }
  const Array array = parse_npy(file);
  const deploy::Stage& first = deployment.stages()[0];
  if (holds_pixels(array) && first.settings().contains("before")) {
    return of_pixels(array.view());
  }
  require(!options.draw, "it holds no picture to draw on");
  usage_if(options.picture != PictureOptions(),
           "--resize, --crop, --white, --mean, --std and --bgr apply to pictures, and it is none");
  const hxr_dtype wanted = first.inputs().empty() ? array.dtype : first.inputs()[0].dtype;
  answer.document.update(deployment.run_on_tensors({narrowed(array, wanted, item.file).view()}));
  return answer;
}

void save_drawing(const fs::path& path, const std::string& drawing) {
  make_folder(fs::absolute(path).parent_path());
  write_file(path, {drawing});
}

/// An answer that was found stays in its line, even if its drawing cannot be written.
Json line_for(const deploy::Deployment& deployment, const Item& item, const Claims& claims,
              const Options& options) {
  Answer answer{{{"input", item.file.string()}}};
  try {
    answer = answer_for(deployment, item, options);
    if (options.draw) {
      const fs::path path = drawing_of(item, options, false);
      require(claims.at(path) == &item, "cannot write '", path.string(),
              "': it is the drawing of '", claims.at(path)->file.string(), "'");
      std::error_code missing;
      require(!fs::is_fifo(path, missing), "cannot write '", path.string(), "': it is a pipe");
      save_drawing(path, answer.drawing);
    }
  } catch (const Error& error) {
    if (error.status() == HXR_ERROR_DEVICE) {
      throw;  // It would fail every file.
    }
    answer.document["error"] = error.what();
  } catch (const std::bad_alloc&) {
    answer.document["error"] = "there is not enough memory";
  }
  return std::move(answer.document);
}

Outcome process_many(const deploy::Deployment& deployment, const std::vector<Item>& items,
                     const Claims& claims, const Options& options) {
  const auto attempt = [&](const Item* item) {
    return line_for(deployment, *item, claims, options);
  };
  Progress progress("Running", items.size());
  std::deque<std::future<Json>> in_flight;
  std::vector<std::string> failures;
  ExitCode code = kBadModelOrInput;
  auto next = items.begin();
  while (next != items.end() || !in_flight.empty()) {
    while (next != items.end() && in_flight.size() < kFilesInFlight) {
      in_flight.push_back(std::async(std::launch::async, attempt, &*next++));
    }
    const Json answer = in_flight.front().get();
    in_flight.pop_front();
    fmt::print("{}\n", dump_line(answer));
    usage_if(std::fflush(stdout) != 0, "cannot write the result");
    if (answer.contains("error")) {
      failures.push_back(text("'", plain(answer["input"]), "': ", plain(answer["error"])));
      code = answer.contains("results") ? kWrongUsage : code;  // An output was not written.
    }
    progress.advance();
  }
  if (failures.empty()) {
    return {};
  }
  return {{},
          code,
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

Outcome process(const Options& options) {
  usage_if(options.inputs.empty(), "--input is missing: give a picture, or a folder of them");
  const std::vector<Item> items = find_items(options.inputs, [&](const fs::path& file) {
    return options.draw && is_within(file, *options.draw) && is_drawing(file);
  });
  const bool is_alone = options.inputs.size() == 1 && !is_folder(options.inputs[0]);
  require(!items.empty(), "there are no files in '", join(options.inputs, "' or '"), "'");
  Claims claims;
  if (options.draw) {
    FoundFiles found;
    for (const Item& item : items) {
      found.inputs.push_back(item.file);
      const fs::path drawing = drawing_of(item, options, is_alone);
      if (item.fault.empty() && claims.emplace(drawing, &item).second) {
        found.drawings.push_back(drawing);
      }
    }
    guard_files(options, nullptr, found);
  }
  const auto load = [&] { return deploy::Deployment(options.deployment); };
  const deploy::Deployment deployment = in_context(load, "the deployment '", *options.config, "'");
  if (!is_alone) {
    if (options.draw) {
      make_folder(*options.draw);
    }
    return process_many(deployment, items, claims, options);
  }
  Answer answer = in_context([&] { return answer_for(deployment, items[0], options); }, "input '",
                             options.inputs[0], "'");
  if (options.draw) {
    save_drawing(drawing_of(items[0], options, true), answer.drawing);
  }
  return {std::move(answer.document)};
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
