// A deployment file with the files that it names, and a request to a server of a deployment.
#include "deploy/config.hpp"
#include "onnx_writer.hpp"
#include "serve/routes.hpp"
#include "targets.hpp"
#include "text/files.hpp"

namespace hexrun::fuzz {
namespace {

namespace fs = std::filesystem;

/// Whatever the input says, it reads only the folder's own files, and loads and starts nothing.
void confine(Json& settings, const fs::path& folder) {
  for (const auto& [key, value] : settings.items()) {
    if (value.is_structured()) {
      confine(value, folder);
    } else if (value.is_string() && value.get<std::string>().starts_with('/')) {
      value = folder / fs::path(value.get<std::string>()).filename();
    }
  }
}

Json tamed(Json config, const fs::path& folder) {
  confine(config, folder);
  config.update({{"plugins", {{"files", Json::array()}, {"folders", Json::array()}}},
                 {"threads", 1},
                 {"cache", ""},
                 {"memory_limit_mb", kMegabytes},
                 {"timeout", static_cast<double>(milliseconds) / 1000}});
  for (Json& model : config["models"]) {
    model.update({{"devices", {"cpu"}}, {"isolate", false}, {"device_options", Json::object()}});
    for (Json& pins : model["pins"]) {
      std::fill(pins.begin(), pins.end(), "ref");
    }
  }
  return config;
}

Json served_models() {
  const auto save = [](const char* name, const Sketch& sketch) {
    write_file(scratch_folder() / name, {sketch.to_onnx()});
    return Json{{"name", fs::path(name).stem()}, {"path", name}};
  };
  Json colours =
      save("colours.onnx", {{{"x", HXR_F32, Shape{1, 3, 4, 4}}},
                            {{"GlobalAveragePool", {"x"}, {"mean"}}, {"Flatten", {"mean"}, {"y"}}},
                            {"y"}});
  colours["after"]["classes"] = Json::object();
  return {colours, save("twice.onnx", {{{"x", HXR_F32, Shape{HXR_UNKNOWN, HXR_UNKNOWN}},
                                        {"n", HXR_I64, Shape{HXR_UNKNOWN}}},
                                       {{"Add", {"x", "x"}, {"add0"}}, {"Neg", {"n"}, {"neg1"}}},
                                       {"add0", "neg1"}})};
}

}  // namespace

/// The parts are the deployment, and then pairs of another file's name and its contents.
void try_deployment(std::string_view input) {
  const fs::path folder = scratch_folder() / "deployment";
  fs::remove_all(folder);
  make_folder(folder);
  for (const auto& [part, contents] : parts_of(input)) {
    const auto pair = part == 1 ? decltype(parts_of(""))() : parts_of(contents);
    const std::string name(pair.size() == 2 ? pair.begin()->second : "d.json");
    write_file(folder / fs::path(name).filename(),
               {pair.size() == 2 ? pair.rbegin()->second : contents});
  }
  const deploy::Deployment deployment(tamed(deploy::read_config(folder / "d.json"), folder));
  const Array pixels = from_doubles(HXR_U8, {24, 40, 3}, [] {
    std::vector<double> bars(size_t{24} * 40 * 3, 255);
    std::fill_n(bars.begin() + 1000, 900, 40);
    return bars;
  }());
  deployment.draw(pixels.view(), deployment.run(pixels.view()));
}

/// The parts are the path, the body's JSON, and the binary tensors after that.
void try_request(std::string_view input) {
  static const deploy::Deployment deployment(
      tamed(deploy::checked_config(deploy::new_config(served_models()), scratch_folder()),
            scratch_folder()));
  static serve::Queue queue(1, 0);
  static serve::Routes routes(deployment, queue);

  std::map<uint32_t, std::string_view> parts;
  parts.merge(parts_of(input));
  serve::Request request{parts.size() > 1 ? "POST" : "GET", std::string(parts[1])};
  if (parts.contains(3)) {
    request.json_length = text(parts[2].size());
  }
  request.body = text(parts[2], parts[3]);
  const serve::Response response = routes.answer(request);
  routes.record(request, response.status);
  expect(response.status != 500, text("the server is not at fault: ", response.body));
  require(response.status == 200, response.body);
}

}  // namespace hexrun::fuzz
