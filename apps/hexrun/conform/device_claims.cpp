#include "conform/device_claims.hpp"

#include "conform/child_process.hpp"
#include "text/json_text.hpp"

namespace hexrun::cli::conform {

std::vector<Json> list_devices(const Runtime& runtime, std::chrono::seconds timeout) {
  ChildProcess child([&](const ChildProcess::Send& send) {
    send(dump_line(Json::parse(runtime.report("devices"))));
  });
  const std::optional<std::string> line = child.receive(timeout);
  if (!line) {
    fail(HXR_ERROR_DEVICE, "cannot list the devices: ", child.fate());
  }
  return Json::parse(*line);
}

Json find_device(std::vector<Json> rows, const std::string& name) {
  std::erase_if(rows, [&](const Json& row) {
    return row["name"] != name && row["alias"] != name &&
           !plain(row["name"]).starts_with(name + ":") &&
           !(name == "gpu" && row["best_gpu"] == true);
  });
  if (rows.empty() && name == "gpu") {
    fail(HXR_ERROR_DEVICE, "'gpu' found no real GPU. See 'hexrun devices'.");
  }
  if (rows.empty()) {
    fail(HXR_ERROR_DEVICE, "there is no device '", name,
         "'; conform takes one. See 'hexrun devices'.");
  }
  Json best = std::ranges::min(rows, {}, [](const Json& row) {
    return std::pair(row["available"] == false, row["emulated"] == true);
  });
  if (best["available"] == false) {
    fail(HXR_ERROR_DEVICE, "the device '", plain(best["name"]),
         "' is not available: ", plain(best["reason"]));
  }
  return best;
}

Json plugin_of(const Runtime& runtime, const Json& backend) {
  const Json plugins = Json::parse(runtime.report("plugins"))["plugins"];
  return *std::find_if(plugins.begin(), plugins.end(), [&](const Json& plugin) {
    return std::count(plugin["backends"].begin(), plugin["backends"].end(), backend) > 0;
  });
}

Claims claims_of(const Runtime& runtime, const Json& backend) {
  Claims claims;
  for (const Json& op : Json::parse(runtime.report("ops"))) {
    const std::string name = op["domain"] == "base"
                                 ? plain(op["name"])
                                 : text(plain(op["domain"]), ".", plain(op["name"]));
    if (std::count(op["backends"].begin(), op["backends"].end(), backend) > 0) {
      claims.whole.insert(name);
    } else if (op["kind"] == "composite" && op["domain"] != "int8") {
      claims.composites.insert(name);
    }
  }
  return claims;
}

}  // namespace hexrun::cli::conform
