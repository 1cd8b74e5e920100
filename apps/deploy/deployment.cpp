#include "deploy/deployment.hpp"

#include <tbb/flow_graph.h>

#include <atomic>

#include "deploy/config.hpp"
#include "deploy/marks.hpp"
#include "text/parsing.hpp"

namespace hexrun::deploy {
namespace {

namespace flow = tbb::flow;

Sketch drawing() {
  Sketch sketch;
  sketch.inputs = {kPixels,
                   {"outlines", HXR_F32, Shape{HXR_UNKNOWN, 9}},
                   {"captions", HXR_U8, Shape{HXR_UNKNOWN}},
                   {"mask", HXR_I32, Shape{HXR_UNKNOWN}}};
  sketch.nodes = {{"vision.draw", {kPixels.name, "outlines", "captions", "mask"}, {"drawn"}},
                  {"vision.encode", {"drawn"}, {"file"}}};
  sketch.outputs = {"file"};
  return sketch;
}

bool is_child(const Stage& stage, const Stage& parent) {
  return stage.settings().value("each", "") == parent.name();
}

/// Keeps the first failure of a flow graph's tasks. Those that start after it do nothing.
class FirstFailure {
 public:
  void attempt(const Stage& stage, const std::function<void()>& work) noexcept {
    try {
      if (!has_failed_) {
        in_context(work, "model '", stage.name(), "'");
      }
    } catch (...) {
      if (!has_failed_.exchange(true)) {
        failure_ = std::current_exception();
      }
    }
  }

  void rethrow() const {
    if (has_failed_) {
      std::rethrow_exception(failure_);
    }
  }

 private:
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;
};

/// A model that has `each`, and one of the places that it runs on.
struct Visit {
  const Stage* stage;
  Json* place;
};

/// On a flow graph. Each root gives visits, of which `threads` run at once.
void run_together(const std::vector<const Stage*>& roots,
                  const std::function<std::vector<Visit>(const Stage*)>& run_root,
                  const std::function<void(const Visit&)>& run_visit, size_t threads) {
  flow::graph graph;
  flow::function_node<Visit> visits(graph, threads, run_visit);
  const auto start = [&](const Stage* root) {
    for (const Visit& visit : run_root(root)) {
      visits.try_put(visit);
    }
  };
  // The caller takes a model itself. If it only waited, that model would have a thread fewer.
  flow::function_node<const Stage*> others(graph, flow::unlimited, start);
  std::for_each(roots.begin() + 1, roots.end(), [&](const Stage* root) { others.try_put(root); });
  start(roots[0]);
  graph.wait_for_all();
}

}  // namespace

Deployment::Tools::Tools(const Vision& vision)
    : decode(vision), cut_out(vision), draw(vision, drawing()) {}

Deployment::Deployment(const Json& config, const Cancelled& cancelled)
    : name_(config.value("name", "deployment")),
      threads_(config.value("threads", flow::unlimited)) {
  std::optional<Vision> vision;
  if (deploy::has_processing(config)) {
    tools_.emplace(vision.emplace(runtime_options(config), processing_options(config)));
  }
  const Runtime runtime = vision ? vision->runtime : Runtime(runtime_options(config));
  for (const Json& model : config["models"]) {
    in_context(
        [&] {
          stages_.emplace_back(runtime, vision ? &*vision : nullptr, config, model, cancelled);
        },
        "models[", stages_.size(), "]");
  }
}

const Deployment::Tools& Deployment::tools() const {
  usage_if(!tools_, "the deployment has no 'before', so it takes tensors and not pictures");
  return *tools_;
}

Result Deployment::decode(std::string_view file, const Cancelled& cancelled) const {
  return tools().decode(file, cancelled);
}

// Every slot of the answer is made before any task that fills one starts.
Json Deployment::results_for(const TensorView& pixels, const Cancelled& cancelled) const {
  Json results = Json::object();
  std::vector<const Stage*> roots;
  for (const Stage& stage : stages_) {
    if (!stage.settings().contains("each")) {
      roots.push_back(&stage);
      results[stage.name()] = nullptr;
    }
  }
  FirstFailure failure;
  const auto run_root = [&](const Stage* root) {
    std::vector<Visit> visits;
    failure.attempt(*root, [&] {
      Json& found = results.at(root->name()) = root->run_on_picture(pixels, cancelled);
      for (const Stage& stage : stages_) {
        for (size_t i = 0; is_child(stage, *root) && i < found.size(); ++i) {
          found[i]["results"][stage.name()] = nullptr;
          visits.push_back({&stage, &found[i]});
        }
      }
    });
    return visits;
  };
  const auto run_visit = [&](const Visit& visit) {
    failure.attempt(*visit.stage, [&] {
      const Result part = tools().cut_out(pixels, *visit.place, cancelled);
      visit.place->at("results").at(visit.stage->name()) =
          visit.stage->run_on_picture(part[0].tensor, cancelled);
    });
  };
  if (has_thread_pool()) {
    run_together(roots, run_root, run_visit, threads_);
  } else {
    for (const Stage* root : roots) {
      std::ranges::for_each(run_root(root), run_visit);
    }
  }
  failure.rethrow();
  return results;
}

/// Places on one line are joined by spaces. Each box is a line of its own.
void Deployment::add_lines(Json& answer) const {
  for (const Stage& stage : stages_) {
    if (stage.kind() != "text") {
      continue;
    }
    Json& lines = answer.emplace("lines", Json::array()).first.value();
    Json last_line;
    const auto add = [&](const Json& read, const Json& line) {
      const std::string words(trim(read["text"].get<std::string>()));
      if (words.empty() || read["score"] < stage.settings()["after"]["text"]["least_score"]) {
        return;
      }
      if (!line.is_null() && line == last_line) {
        lines.back().get_ref<std::string&>() += " " + words;
      } else {
        lines.push_back(words);
      }
      last_line = line;
    };
    const Json& results = answer.at("results");
    if (!stage.settings().contains("each")) {
      add(results[stage.name()], {});
      continue;
    }
    for (const Json& place : results[stage.settings()["each"].get<std::string>()]) {
      add(place["results"][stage.name()], place.value("line", Json()));
    }
  }
}

Json Deployment::run(const TensorView& pixels, const Cancelled& cancelled) const {
  require(pixels.dtype == HXR_U8 && pixels.rank == 3 && pixels.dims[2] == 3,
          "a picture must be u8[height,width,3], not ", pixels);
  Json answer{{"height", pixels.dims[0]}, {"width", pixels.dims[1]}};
  answer["results"] = results_for(pixels, cancelled);
  add_lines(answer);
  return answer;
}

Json Deployment::run_on_tensors(const std::vector<TensorView>& tensors,
                                const Cancelled& cancelled) const {
  usage_if(stages_.size() > 1, "a deployment of several models takes pictures and not tensors");
  Json answer;
  answer["results"][stages_[0].name()] = stages_[0].run_on_tensors(tensors, cancelled);
  add_lines(answer);
  return answer;
}

std::string Deployment::draw(const TensorView& pixels, const Json& answer,
                             const Cancelled& cancelled) const {
  const Marks marks(answer.at("results"), pixels);
  const Shape outlines{std::ssize(marks.outlines) / 9, 9};
  const Shape letters{std::ssize(marks.captions)};
  const Shape cells{std::ssize(marks.mask)};
  const Result result = tools().draw({pixels,
                                      {HXR_F32, outlines, marks.outlines.data()},
                                      {HXR_U8, letters, marks.captions.data()},
                                      {HXR_I32, cells, marks.mask.data()}},
                                     cancelled);
  return {static_cast<const char*>(result[0].tensor.data), result[0].tensor.bytes()};
}

}  // namespace hexrun::deploy
