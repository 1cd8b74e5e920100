// `hexrun serve` hands over to the server. That is a module of its own, so that the other commands
// need neither build nor load HTTP.
#include "serve/serve.hpp"

#include <boost/dll/shared_library.hpp>

#include "commands/command.hpp"
#include "text/console.hpp"

namespace hexrun::cli {
namespace {

serve::Options server_options_of(const Arguments& arguments) {
  return {.host = arguments.get<std::string>("host"),
          .port = arguments.get<uint16_t>("port"),
          .running = arguments.get<size_t>("requests"),
          .waiting = arguments.get<size_t>("queue"),
          .body_megabytes = arguments.get<size_t>("max-body-mb"),
          .upload_timeout = arguments.get<double>("upload-timeout")};
}

/// The module lies beside the command. It is never unloaded, since an exception that it throws
/// still needs its code after the handle is gone.
boost::dll::shared_library load_server_module() {
  const auto path =
      std::filesystem::canonical("/proc/self/exe").replace_filename("hexrun-serve.so");
  try {
    return boost::dll::shared_library(
        path, static_cast<boost::dll::load_mode::type>(RTLD_NOW | RTLD_NODELETE));
  } catch (const std::system_error& error) {
    fail(HXR_ERROR_USAGE, "this Hexrun has no server, which './dev build' builds: ", error.what());
  }
}

Outcome run_server(const Arguments& arguments, const Settings& settings) {
  const boost::dll::shared_library module = load_server_module();
  module.get<decltype(hexrun_serve)>("hexrun_serve")(settings.deployment,
                                                     server_options_of(arguments), notice);
  return {};
}

}  // namespace

Command serve_command() {
  return {.name = "serve",
          .bit = kServe,
          .summary = "Serve a model or a deployment over HTTP",
          .usage = "(--model PATH | --config FILE) [OPTIONS]",
          .description =
              "Serves a model or a deployment by the Open Inference Protocol (KServe v2), which\n"
              "Triton's HTTP clients speak. A deployment also answers a picture that is posted\n"
              "to /answer. Prometheus metrics are at /metrics. SIGTERM or Ctrl-C stops the\n"
              "server once the requests in flight have finished.",
          .example =
              "hexrun serve --config ocr.json --port 8000\n"
              "curl --data-binary @page.png http://127.0.0.1:8000/answer",
          .execute = run_server};
}

}  // namespace hexrun::cli
