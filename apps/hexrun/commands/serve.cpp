// Hands over to the server. That is a library apart, so that other commands need not load HTTP.
#include "serve/serve.hpp"

#include <dlfcn.h>

#include "commands/commands.hpp"

namespace hexrun::cli {
namespace {

Outcome serve(const Options& options) {
  const auto path =
      std::filesystem::canonical("/proc/self/exe").replace_filename("hexrun-serve.so");
  void* library = dlopen(path.c_str(), RTLD_NOW);
  if (library == nullptr) {
    fail(HXR_ERROR_USAGE, "this Hexrun has no server: ", dlerror());
  }
  const auto entry = reinterpret_cast<decltype(&hexrun_serve)>(dlsym(library, "hexrun_serve"));
  entry(options.deployment, options.server, notice);
  return {};
}

}  // namespace

Command serve_command() {
  return {"serve", "Serve a deployment or a model over HTTP, by the Open Inference Protocol",
          kModelOptions | kSessionOptions | kServerOptions, serve};
}

}  // namespace hexrun::cli
