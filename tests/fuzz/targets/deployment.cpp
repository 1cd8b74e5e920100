// A deployment file with the files that it names, and a request to a server of a deployment.
#include "lib/deployment/document.hpp"
#include "lib/io/files.hpp"
#include "serve/content_coding.hpp"
#include "serve/request_parser.hpp"
#include "serve/routes.hpp"
#include "support/test_model.hpp"
#include "targets.hpp"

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

deploy::DeploymentConfig tamed(Json config, const fs::path& folder) {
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
  return deploy::config_of(config);
}

Json served_models() {
  using testing::TestModel;
  const auto save = [](const char* name, const TestModel& model) {
    write_file(scratch_folder() / name, {model.bytes()});
    return Json{{"name", fs::path(name).stem()}, {"path", name}};
  };
  Json colours = save("colours.onnx", TestModel()
                                          .input("x", Shape{1, 3, 4, 4})
                                          .node("GlobalAveragePool", {"x"}, "mean")
                                          .node("Flatten", {"mean"}, "y")
                                          .output("y"));
  colours["after"]["classes"] = Json::object();
  const Json twice = save("twice.onnx", TestModel()
                                            .input("x", Shape{-1, -1})
                                            .input("n", Shape{-1}, HXR_I64)
                                            .node("Add", {"x", "x"}, "add0")
                                            .node("Neg", {"n"}, "neg1")
                                            .output("add0")
                                            .output("neg1"));
  return {colours, twice};
}

/// In two pieces, as a socket might give it.
void receive(std::string_view message, serve::Request& request) {
  serve::RequestParser parser(
      request, {[](const serve::Framing&) {}, [&](auto piece) { request.body.append(piece); }});
  const size_t used = parser.feed(message.substr(0, message.size() / 2));
  parser.feed(message.substr(used));
  require(parser.is_done(), "the request is not whole");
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
  const deploy::Deployment deployment(tamed(deploy::read_document(folder / "d.json"), folder));
  const Array pixels = from_doubles(HXR_U8, {24, 40, 3}, [] {
    std::vector<double> bars(size_t{24} * 40 * 3, 255);
    std::fill_n(bars.begin() + 1000, 900, 40);
    return bars;
  }());
  deployment.draw(pixels.view(), deployment.run(pixels.view()));
}

/// The parts are the path, the body's JSON, the binary tensors after that, and more headers.
void try_request(std::string_view input) {
  static const deploy::Deployment deployment(
      tamed(deploy::checked_document(deploy::new_document(served_models()), scratch_folder()),
            scratch_folder()));
  static serve::Queue queue(1);
  static serve::Routes routes(deployment, queue);

  std::map<uint32_t, std::string_view> parts;
  parts.merge(parts_of(input));
  const bool is_post = parts.size() > 1;
  std::string head = text(is_post ? "POST " : "GET ", parts[1], " HTTP/1.1\r\n", parts[4]);
  if (parts.contains(3)) {
    head += text(serve::kJsonLengthHeader, ": ", parts[2].size(), "\r\n");
  }
  if (head.find("chunked") == std::string::npos) {
    head += text("Content-Length: ", parts[2].size() + parts[3].size(), "\r\n");
  }
  serve::Budget budget{kMegabytes * 1'000'000};
  {
    serve::Request request(budget);
    const serve::Response response = [&] {
      try {
        receive(text(head, "\r\n", parts[2], parts[3]), request);
        serve::decode_content(request, budget.limit);
        return routes.answer(request);
      } catch (const std::exception&) {
        return serve::failure_response();
      }
    }();
    routes.record(request, response.status, {});
    expect(response.status != 500, text("the server is not at fault: ", response.body.view()));
    require(response.status == 200, response.body.view());
  }
  expect(budget.used == 0, "a request gives back all that it took");
}

}  // namespace hexrun::fuzz
