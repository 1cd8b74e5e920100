#include "lib/deployment/deployment.hpp"

#include <tbb/flow_graph.h>

#include <atomic>

#include "lib/text/parsing.hpp"

namespace hexrun::deploy {
namespace {

namespace flow = tbb::flow;

/// Keeps the first failure of a flow graph's tasks. Those that start after it do nothing.
class FirstFailure {
 public:
  void attempt(const DeployedModel& model, const std::function<void()>& work) noexcept {
    try {
      if (!has_failed_) {
        in_context(work, "model '", model.name(), "'");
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

/// One run of a model that has `each`, on one box or region that an earlier model has detected.
struct CropJob {
  const DeployedModel* model;
  Json* detection;
};

/// Runs a flow graph. A root is a model that takes the whole picture. Each root gives crop jobs, of
/// which at most `threads` run at once.
void run_flow_graph(const std::vector<const DeployedModel*>& roots,
                    const std::function<std::vector<CropJob>(const DeployedModel*)>& run_root,
                    const std::function<void(const CropJob&)>& run_job, size_t threads) {
  flow::graph graph;
  flow::function_node<CropJob> jobs(graph, threads, run_job);
  const auto start = [&](const DeployedModel* root) {
    for (const CropJob& job : run_root(root)) {
      jobs.try_put(job);
    }
  };
  // The caller takes a model itself. If it only waited, that model would have a thread fewer.
  flow::function_node<const DeployedModel*> others(graph, flow::unlimited, start);
  std::for_each(roots.begin() + 1, roots.end(),
                [&](const DeployedModel* root) { others.try_put(root); });
  start(roots[0]);
  graph.wait_for_all();
}

}  // namespace

Deployment::Deployment(const DeploymentConfig& config, const Cancelled& cancelled)
    : name_(config.name),
      threads_(config.processing.threads > 0 ? config.processing.threads
                                             : size_t{flow::unlimited}) {
  const ThreadPool pool(config.processing.threads);
  std::optional<ProcessingRuntime> processing;
  if (config.has_processing()) {
    SessionOptions options = config.processing;
    options.thread_pool = pool;
    picture_ops_.emplace(processing.emplace(config.runtime, options));
  }
  const Runtime runtime = processing ? processing->runtime : Runtime(config.runtime);
  for (ModelConfig model : config.models) {
    model.session.thread_pool = pool;
    const auto load = [&] {
      models_.emplace_back(runtime, processing ? &*processing : nullptr, model, cancelled);
    };
    in_context(load, "models[", models_.size(), "]");
  }
}

const Deployment::PictureOps& Deployment::picture_ops() const {
  usage_if(!picture_ops_, "the deployment has no 'before', so it takes tensors and not pictures");
  return *picture_ops_;
}

Result Deployment::decode(std::string_view file, const Cancelled& cancelled) const {
  return picture_ops().decoder.decode(file, cancelled);
}

// Every slot of the answer is made before any task that fills one starts.
Json Deployment::results_for(const TensorView& pixels, const Cancelled& cancelled) const {
  Json results = Json::object();
  std::vector<const DeployedModel*> roots;
  for (const DeployedModel& model : models_) {
    if (!model.config().each) {
      roots.push_back(&model);
      results[model.name()] = nullptr;
    }
  }
  FirstFailure failure;
  const auto run_root = [&](const DeployedModel* root) {
    std::vector<CropJob> jobs;
    failure.attempt(*root, [&] {
      Json& found = results.at(root->name()) = root->run_on_picture(pixels, cancelled);
      for (const DeployedModel& model : models_) {
        for (size_t i = 0; model.config().each == root->name() && i < found.size(); ++i) {
          found[i]["results"][model.name()] = nullptr;
          jobs.push_back({&model, &found[i]});
        }
      }
    });
    return jobs;
  };
  const auto run_job = [&](const CropJob& job) {
    failure.attempt(*job.model, [&] {
      const Result crop = picture_ops().cropper.crop(pixels, *job.detection, cancelled);
      job.detection->at("results").at(job.model->name()) =
          job.model->run_on_picture(crop[0].tensor, cancelled);
    });
  };
  if (has_thread_pool()) {
    run_flow_graph(roots, run_root, run_job, threads_);
  } else {
    for (const DeployedModel* root : roots) {
      std::ranges::for_each(run_root(root), run_job);
    }
  }
  failure.rethrow();
  return results;
}

/// Adds the recognised text as `lines`. Regions on one line are joined by spaces, and each box is a
/// line of its own.
void Deployment::add_text_lines(Json& answer) const {
  for (const DeployedModel& model : models_) {
    if (model.config().task != "text") {
      continue;
    }
    Json& lines = answer.emplace("lines", Json::array()).first.value();
    Json last_line;
    const auto add = [&](const Json& read, const Json& line) {
      const std::string words(trim(read["text"].get<std::string>()));
      if (words.empty() || read["score"] < model.config().after["least_score"]) {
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
    if (!model.config().each) {
      add(results[model.name()], {});
      continue;
    }
    for (const Json& detection : results[*model.config().each]) {
      add(detection["results"][model.name()], detection.value("line", Json()));
    }
  }
}

Json Deployment::run(const TensorView& pixels, const Cancelled& cancelled) const {
  require(pixels.dtype == HXR_U8 && pixels.rank == 3 && pixels.dims[2] == 3,
          "a picture must be u8[height,width,3], but the tensor is ", pixels);
  Json answer{{"height", pixels.dims[0]}, {"width", pixels.dims[1]}};
  answer["results"] = results_for(pixels, cancelled);
  add_text_lines(answer);
  return answer;
}

Json Deployment::run_on_tensors(const std::vector<TensorView>& tensors,
                                const Cancelled& cancelled) const {
  usage_if(models_.size() > 1, "a deployment of several models takes pictures and not tensors");
  Json answer;
  answer["results"][models_[0].name()] = models_[0].run_on_tensors(tensors, cancelled);
  add_text_lines(answer);
  return answer;
}

std::string Deployment::draw(const TensorView& pixels, const Json& answer,
                             const Cancelled& cancelled) const {
  return picture_ops().annotator.draw(pixels, answer.at("results"), cancelled);
}

}  // namespace hexrun::deploy
