#include "serve/routes.hpp"

#include "lib/tensors/json_answer.hpp"
#include "lib/text/names.hpp"

namespace hexrun::serve {
namespace {

using deploy::Signature;

Response ok(const Json& document) { return text_response(200, dump_line(document)); }

/// Returns nothing if the method is right.
std::optional<Response> refuse_method(const Request& request, bool is_post) {
  if (is_post ? request.method == "POST" : request.method == "GET" || request.method == "HEAD") {
    return std::nullopt;
  }
  const char* allowed = is_post ? "POST" : "GET, HEAD";
  Response response = error_response(405, text("this route takes ", allowed));
  response.headers["Allow"] = allowed;
  return response;
}

bool take_suffix(std::string_view& path, std::string_view suffix) {
  const bool is_there = path.ends_with(suffix);
  path.remove_suffix(is_there ? suffix.size() : 0);
  return is_there;
}

/// The protocol has no way to say that a rank is unknown.
Shape extents_of(const Signature& signature) {
  Shape extents = signature.shape.value_or(Shape{HXR_UNKNOWN});
  std::ranges::replace(extents, HXR_UNKNOWN, -1);
  return extents;
}

Json metadata_of(const std::vector<Signature>& signatures) {
  Json list = Json::array();
  for (const Signature& one : signatures) {
    if (!one.is_optional) {  // Clients send all that is listed here.
      list.push_back(
          {{"name", one.name}, {"datatype", datatype_of(one.dtype)}, {"shape", extents_of(one)}});
    }
  }
  return list;
}

/// The ports as Triton's model configuration has them, which its clients ask for.
Json configuration_of(const std::vector<Signature>& signatures) {
  Json list = Json::array();
  for (const Signature& one : signatures) {
    list.push_back(
        {{"name", one.name},
         {"data_type", text("TYPE_", one.dtype == kBytes ? "STRING" : datatype_of(one.dtype))},
         {"format", "FORMAT_NONE"},
         {"dims", extents_of(one)}});
    if (one.is_optional) {
      list.back()["optional"] = true;
    }
  }
  return list;
}

std::vector<TensorView> views_of(const std::vector<Input>& inputs) {
  std::vector<TensorView> views;
  std::ranges::transform(inputs, std::back_inserter(views), &Input::view);
  return views;
}

bool runs_model(std::string_view action) { return action == "/infer" || action == "/answer"; }

Cancelled when_abandoned(const Request& request) {
  return [&] { return request.is_abandoned.load(std::memory_order_relaxed); };
}

Buffer text_of(const Json& answer, Request& request) {
  Charge tree(&request.memory);
  tree.add(bytes_of_tree(answer));
  Buffer written(&request.memory);
  write_answer(answer, sink_of(request, written));
  return written;
}

}  // namespace

Routes::Routes(const deploy::Deployment& deployment, Queue& queue)
    : deployment_(deployment), queue_(queue) {
  if (deployment.has_processing()) {
    const deploy::DeployedModel& first = deployment.models()[0];
    const std::vector<Signature> picture{{"picture", kBytes, Shape{1}}};
    const std::vector<Signature> answer{{"answer", kBytes, Shape{1}}};
    served_.emplace_back(deployment.name(), nullptr,
                         first.takes_pictures() ? picture : first.all_inputs(), answer);
  }
  for (const deploy::DeployedModel& model : deployment.models()) {
    std::string name = model.name();
    while (std::ranges::count(served_, name, &Served::name) > 0) {
      name += ".tensors";
    }
    served_.emplace_back(name, &model, model.all_inputs(), model.outputs());
  }
}

std::vector<std::string> Routes::names() const { return names_of(served_); }

std::optional<Routes::Target> Routes::target_of(std::string_view path) const {
  constexpr std::string_view kModels = "/v2/models/";
  if (path == "/answer") {
    return Target{served_[0].name, path, served_.data()};
  }
  if (!path.starts_with(kModels)) {
    return std::nullopt;
  }
  Target target{path.substr(kModels.size())};
  for (const std::string_view action : {"/infer", "/ready", "/config"}) {
    if (target.action.empty() && take_suffix(target.name, action)) {
      target.action = action;
    }
  }
  take_suffix(target.name, "/versions/1");
  const auto found = std::ranges::find(served_, target.name, &Served::name);
  target.served = found != served_.end() ? &*found : nullptr;
  return target;
}

template <class Work>
auto Routes::timed(const Served& served, const Work& work) {
  const auto start = Clock::now();
  auto result = work();
  metrics_.count_run(served.name, Clock::now() - start);
  return result;
}

Json Routes::answer_for(std::string_view file, const Cancelled& cancelled) const {
  return deployment_.run(deployment_.decode(file, cancelled)[0].tensor, cancelled);
}

Json Routes::answer_for(const std::vector<Input>& inputs, const Cancelled& cancelled) const {
  if (!deployment_.models()[0].takes_pictures()) {
    return deployment_.run_on_tensors(views_of(inputs), cancelled);
  }
  return inputs[0].dtype == kBytes ? answer_for(inputs[0].bytes, cancelled)
                                   : deployment_.run(inputs[0].view(), cancelled);
}

Response Routes::infer(Request& request, const Served& served) {
  Inference inference(request, served.inputs, served.outputs);
  const Cancelled cancelled = when_abandoned(request);
  if (served.model == nullptr) {
    const auto run = [&] { return answer_for(inference.inputs(), cancelled); };
    const Buffer answer = text_of(timed(served, run), request);
    return inference.respond(served.name, answer.view());
  }
  const auto run = [&] {
    return served.model->session().run(views_of(inference.inputs()), {.cancelled = cancelled});
  };
  return inference.respond(served.name, timed(served, run));
}

Response Routes::of_model(Request& request, const Target& target) {
  if (target.served == nullptr) {
    return error_response(404, unknown_name("there is no model", target.name, names()));
  }
  const Served& served = *target.served;
  if (auto refusal = refuse_method(request, runs_model(target.action))) {
    return std::move(*refusal);
  }
  if (target.action == "/infer") {
    return infer(request, served);
  }
  if (target.action == "/answer") {
    const auto run = [&] { return answer_for(request.body.view(), when_abandoned(request)); };
    return {200, text_of(timed(served, run), request)};
  }
  if (target.action == "/ready") {
    return ok({{"name", served.name}, {"ready", true}});
  }
  if (target.action == "/config") {
    return ok({{"name", served.name},
               {"platform", "hexrun"},
               {"max_batch_size", 0},
               {"input", configuration_of(served.inputs)},
               {"output", configuration_of(served.outputs)}});
  }
  return ok({{"name", served.name},
             {"versions", Json::array({"1"})},
             {"platform", "hexrun"},
             {"inputs", metadata_of(served.inputs)},
             {"outputs", metadata_of(served.outputs)}});
}

Response Routes::of_server(const Request& request) {
  const auto with = [&](bool is_post, Response response) {
    return refuse_method(request, is_post).value_or(std::move(response));
  };
  if (request.path == "/v2" || request.path == "/v2/") {
    const Json extensions{"binary_tensor_data", "model_configuration"};
    return with(false,
                ok({{"name", "hexrun"}, {"version", hxr_version()}, {"extensions", extensions}}));
  }
  if (request.path == "/v2/health/live" || request.path == "/v2/health/ready") {
    return with(false, ok({{request.path.substr(request.path.rfind('/') + 1), true}}));
  }
  if (request.path == "/metrics") {
    return with(false, metrics_.report(queue_.load()));
  }
  if (request.path == "/v2/repository/index") {
    Json index = Json::array();
    for (const Served& served : served_) {
      index.push_back({{"name", served.name}, {"version", "1"}, {"state", "READY"}});
    }
    return with(true, ok(index));
  }
  return error_response(
      404, text("there is no route '", request.path, "'; try /v2/models/", served_[0].name));
}

bool Routes::is_work(const Request& request) const {
  const std::optional<Target> target = target_of(request.path);
  return target && target->served != nullptr && runs_model(target->action) &&
         request.method == "POST";
}

Response Routes::answer(Request& request) {
  const std::optional<Target> target = target_of(request.path);
  return target ? of_model(request, *target) : of_server(request);
}

void Routes::record(const Request& request, unsigned status, Clock::duration taken) {
  const std::optional<Target> target = target_of(request.path);
  if (target && target->served != nullptr && request.method == "POST") {
    metrics_.count_request(target->served->name, status, taken);
  }
}

}  // namespace hexrun::serve
