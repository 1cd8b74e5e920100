#include "commands/run_deployment.hpp"

#include <fmt/format.h>

#include <deque>

#include "inputs/feeds.hpp"
#include "inputs/folders.hpp"
#include "inputs/tensor_argument.hpp"
#include "lib/deployment/deployment.hpp"
#include "lib/io/files.hpp"
#include "lib/processing/annotations.hpp"
#include "lib/tensors/npy.hpp"
#include "lib/text/parsing.hpp"
#include "outputs/drawing_mark.hpp"
#include "outputs/file_guard.hpp"
#include "text/console.hpp"
#include "text/json_text.hpp"
#include "text/progress.hpp"
#include "text/report_tables.hpp"
#include "text/table.hpp"

namespace hexrun::cli {
namespace {

namespace fs = std::filesystem;

/// Two files are in flight, so that one is decoded, or waits for a device, while another computes.
constexpr size_t kFilesInFlight = 2;

struct JobSettings {
  InputSettings given;
  std::optional<std::string> draw;  ///< The folder or the file of --draw.
  size_t memory_limit;
};

/// A name that is not a PNG's keeps its ending, so that `a.jpg` and `a.png` stay apart.
fs::path drawing_of(const InputFile& item, const JobSettings& job, bool is_alone) {
  fs::path given = *job.draw;
  if (is_alone && (given.extension() == ".png" || is_stream(given))) {
    return given;
  }
  return (given / item.name).concat(item.name.extension() == ".png" ? "" : ".png");
}

/// For each drawing's path, the first input that would be drawn there.
using DrawingOwners = std::map<fs::path, const InputFile*>;

struct FileAnswer {
  Json document;
  std::string drawing;  ///< A PNG, if --draw asks for one.
};

FileAnswer answer_for(const deploy::Deployment& deployment, const InputFile& item,
                      const JobSettings& job) {
  FileAnswer answer{{{"input", item.file.string()}}};
  const auto of_pixels = [&](const TensorView& pixels) {
    Json results = deployment.run(pixels);
    answer.drawing = job.draw ? marked_as_drawing(deployment.draw(pixels, results)) : "";
    for (const auto& [key, value] : results.items()) {
      answer.document[key] = std::move(value);
    }
    return std::move(answer);
  };
  require(item.fault.empty(), item.fault);
  const std::string file = read_input(item.file, job.memory_limit);
  if (!is_npy(file)) {
    return of_pixels(deployment.decode(file)[0].tensor);
  }
  const Array array = parse_npy(file);
  const deploy::DeployedModel& first = deployment.models()[0];
  if (holds_pixels(array) && !first.config().before.is_null()) {
    return of_pixels(array.view());
  }
  require(!job.draw, "--draw needs a picture, but the file holds a tensor of ", array.view());
  job.given.refuse_picture_options();
  const hxr_dtype wanted = first.inputs().empty() ? array.dtype : first.inputs()[0].dtype;
  answer.document.update(
      deployment.run_on_tensors({convert_f64_to_f32(array, wanted, item.file).view()}));
  return answer;
}

void save_drawing(const fs::path& path, const std::string& drawing) {
  make_folder(fs::absolute(path).parent_path());
  write_file(path, {drawing});
}

/// An answer that was found stays in its line, even if its drawing cannot be written.
Json line_for(const deploy::Deployment& deployment, const InputFile& item,
              const DrawingOwners& owners, const JobSettings& job) {
  FileAnswer answer{{{"input", item.file.string()}}};
  try {
    answer = answer_for(deployment, item, job);
    if (job.draw) {
      const fs::path path = drawing_of(item, job, false);
      require(owners.at(path) == &item, "cannot write '", path.string(),
              "': that is already the drawing of '", owners.at(path)->file.string(), "'");
      std::error_code missing;
      require(!fs::is_fifo(path, missing), "cannot write '", path.string(),
              "': the path is a pipe, but a file is expected");
      save_drawing(path, answer.drawing);
    }
  } catch (const Error& error) {
    if (error.status() == HXR_ERROR_DEVICE) {
      throw;  // The device would fail every file.
    }
    answer.document["error"] = error.what();
  } catch (const std::bad_alloc&) {
    answer.document["error"] = "there is not enough memory";
  }
  return std::move(answer.document);
}

Outcome run_on_files(const deploy::Deployment& deployment, const std::vector<InputFile>& items,
                     const DrawingOwners& owners, const JobSettings& job) {
  const auto attempt = [&](const InputFile* item) {
    return line_for(deployment, *item, owners, job);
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
    for (const Json& detection : result) {
      const auto [x0, y0, x1, y1, x2, y2, x3, y3] = deploy::corners_of(detection);
      table.add({plain(std::min(x0, x3)), plain(std::min(y0, y1)), plain(std::max(x1, x2)),
                 plain(std::max(y2, y3)), deploy::caption_of(detection)});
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

Outcome run_deployment(const Arguments& arguments, const Settings& settings) {
  const JobSettings job{InputSettings(arguments, settings), arguments.find("draw"),
                        settings.deployment.processing.memory_limit};
  const std::vector<std::string>& inputs = job.given.inputs;
  usage_if(inputs.empty(), "--input is missing: give a picture, or a folder of them");
  const std::vector<InputFile> items = find_input_files(inputs, [&](const fs::path& file) {
    return job.draw && is_within(file, *job.draw) && is_drawing(file);
  });
  const bool is_alone = inputs.size() == 1 && !is_folder(inputs[0]);
  require(!items.empty(), "there are no files in '", join(inputs, "' or '"), "'");
  DrawingOwners owners;
  if (job.draw) {
    FoundFiles found;
    for (const InputFile& item : items) {
      found.inputs.push_back(item.file);
      const fs::path drawing = drawing_of(item, job, is_alone);
      if (item.fault.empty() && owners.emplace(drawing, &item).second) {
        found.drawings.push_back(drawing);
      }
    }
    guard_files(arguments, settings, nullptr, found);
  }
  const auto load = [&] { return deploy::Deployment(settings.deployment); };
  const deploy::Deployment deployment = in_context(load, "the deployment '", *settings.file, "'");
  if (!is_alone) {
    if (job.draw) {
      make_folder(*job.draw);
    }
    return run_on_files(deployment, items, owners, job);
  }
  FileAnswer answer =
      in_context([&] { return answer_for(deployment, items[0], job); }, "input '", inputs[0], "'");
  if (job.draw) {
    save_drawing(drawing_of(items[0], job, true), answer.drawing);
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
