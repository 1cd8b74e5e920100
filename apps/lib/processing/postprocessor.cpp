#include "lib/processing/postprocessor.hpp"

#include <cmath>
#include <numeric>

#include "lib/tensors/json_elements.hpp"

namespace hexrun::deploy {
namespace {

// Thresholds are passed as f32, as the scores are, so that a score can equal its threshold.

const GraphBuilder::Input kModelOutput{"output", HXR_F32};

/// Converts the output to f32, which is all that the operators take, and runs the graph on it and
/// on `more`.
Result run_on_output(const ProcessingGraph& graph, const ModelOutput& given,
                     std::vector<TensorView> more = {}) {
  const TensorView& output = given.tensor;
  const Array converted = output.dtype == HXR_F32
                              ? Array()
                              : from_doubles(HXR_F32, output.copy_shape(), to_doubles(output));
  more.insert(more.begin(), output.dtype == HXR_F32 ? output.with_lod({}) : converted.view());
  return graph.run(more, given.cancelled);
}

/// A JSON list takes as much memory again while it is freed. A limit of 0 means no limit.
void require_room_for(size_t numbers, size_t memory_limit) {
  if (memory_limit > 0 && numbers > memory_limit / (2 * sizeof(Json))) {
    fail(HXR_ERROR_MEMORY, "the answer has ", numbers, " numbers, which pass the memory limit of ",
         memory_limit, " bytes");
  }
}

sdk::Attributes with_activation(sdk::Attributes attributes, const Json& settings,
                                const char* otherwise) {
  attributes.emplace_back("activation", settings.value("activation", otherwise));
  return attributes;
}

Vocabulary labels_of(const Json& settings) {
  return {settings.value("labels", Json()), "the labels"};
}

/// Rounds each coordinate to a tenth of a pixel.
Json coordinates(std::span<const float> values) {
  Json list = Json::array();
  std::ranges::for_each(values, [&](double value) { list.push_back(std::round(10 * value) / 10); });
  return list;
}

template <class Describe>
Json describe_rows(const TensorView& matrix, const Describe& describe) {
  Json list = Json::array();
  for (int64_t row = 0; row < matrix.dims[0]; ++row) {
    list.push_back(
        describe(matrix.elements<const float>().subspan(row * matrix.dims[1], matrix.dims[1])));
  }
  return list;
}

Postprocessor class_postprocessor(const ProcessingRuntime& processing, const Json& settings,
                                  const TensorView& /*declared*/) {
  return [top_classes = TopClasses(processing, settings)](const ModelOutput& output,
                                                          const TensorView&) {
    const Json items = top_classes.run(output);
    require(items.size() == 1, "classes need an output with a batch of 1, but the output is ",
            output.tensor);
    return items[0];
  };
}

/// A row of `vision.boxes` is left, top, right, bottom, score and class.
Postprocessor box_postprocessor(const ProcessingRuntime& processing, const Json& settings,
                                const TensorView& /*declared*/) {
  const ProcessingGraph graph(processing, "boxes", {kModelOutput, kFrameInput}, 1,
                              {{"layout", settings["layout"].get<std::string>()},
                               {"coordinates", settings["coordinates"].get<std::string>()},
                               {"threshold", settings["threshold"].get<float>()},
                               {"overlap", settings["overlap"].get<float>()},
                               {"limit", settings["limit"].get<int64_t>()}});
  return [=, labels = labels_of(settings)](const ModelOutput& output, const TensorView& frame) {
    return describe_rows(run_on_output(graph, output, {frame})[0].tensor, [&](auto row) -> Json {
      const auto index = static_cast<int64_t>(row[5]);
      return {{"box", coordinates(row.first(4))},
              {"class", index},
              {"label", labels.at(index)},
              {"score", shortest(row[4])}};
    });
  };
}

/// Gives each class's area, and the mask in run-length encoding: a class and a length, in turn.
Json describe_mask(std::span<const int32_t> classes, const Vocabulary& labels,
                   size_t memory_limit) {
  const size_t count = std::transform_reduce(classes.begin() + 1, classes.end(), classes.begin(),
                                             size_t{1}, std::plus(), std::not_equal_to());
  require_room_for(2 * count, memory_limit);
  Json::array_t runs;
  runs.reserve(2 * count);
  std::map<int64_t, int64_t> areas;
  for (auto first = classes.begin(); first != classes.end();) {
    const auto end = std::find_if(first, classes.end(), [&](int32_t one) { return one != *first; });
    runs.emplace_back(*first);
    runs.emplace_back(end - first);
    areas[*first] += end - first;
    first = end;
  }
  Json found = Json::array();
  for (const auto& [index, pixels] : areas) {
    if (index >= 0) {
      found.push_back({{"class", index}, {"label", labels.at(index)}, {"pixels", pixels}});
    }
  }
  return {{"classes", found}, {"runs", std::move(runs)}};
}

/// An output of integers holds classes, and one of floats scores.
Postprocessor mask_postprocessor(const ProcessingRuntime& processing, const Json& settings,
                                 const TensorView& /*declared*/) {
  const auto graph_for = [&](int64_t holds_classes) {
    return ProcessingGraph(
        processing, "mask", {kModelOutput, kFrameInput}, 1,
        {{"threshold", settings["threshold"].get<float>()}, {"holds_classes", holds_classes}});
  };
  return
      [for_scores = graph_for(0), for_classes = graph_for(1), labels = labels_of(settings),
       limit = processing.options.memory_limit](const ModelOutput& given, const TensorView& frame) {
        const TensorView& output = given.tensor;
        const Result result =
            run_on_output(is_float(output.dtype) ? for_scores : for_classes, given, {frame});
        if (is_float(output.dtype) && output.rank == 4) {
          labels.require_classes(std::max<int64_t>(output.dims[1], 2));
        }
        return describe_mask(result[0].tensor.elements<const int32_t>(), labels, limit);
      };
}

/// A row of `vision.regions` is four corners, a score and the number of the text line.
Postprocessor region_postprocessor(const ProcessingRuntime& processing, const Json& settings,
                                   const TensorView& /*declared*/) {
  const ProcessingGraph graph(processing, "regions", {kModelOutput, kFrameInput}, 1,
                              {{"threshold", settings["threshold"].get<float>()},
                               {"least_score", settings["least_score"].get<float>()},
                               {"dilate", int64_t{settings["dilate"].get<bool>()}},
                               {"candidates", settings.value("candidates", INT64_MAX)},
                               {"score_over", settings["score_over"].get<std::string>()},
                               {"unclip", settings["unclip"].get<float>()},
                               {"limit", settings["limit"].get<int64_t>()}});
  return [=](const ModelOutput& output, const TensorView& frame) {
    return describe_rows(run_on_output(graph, output, {frame})[0].tensor, [](auto row) -> Json {
      Json corners = Json::array();
      for (size_t corner = 0; corner < 4; ++corner) {
        corners.push_back(coordinates(row.subspan(2 * corner, 2)));
      }
      return {{"corners", corners}, {"score", shortest(row[8])}, {"line", std::lround(row[9])}};
    });
  };
}

/// Greedy CTC decoding. Class 0 is the blank, the dictionary follows, and a space may end the list.
Postprocessor text_postprocessor(const ProcessingRuntime& processing, const Json& settings,
                                 const TensorView& declared) {
  const ScoreActivation ctc(processing, settings, "ctc", 2);
  const auto dictionary =
      std::make_shared<const Vocabulary>(settings["dictionary"], "the dictionary");
  const bool has_space = settings["space"];
  const auto check = [=](int64_t count) {
    dictionary->require_classes(count, has_space ? 2 : 1,
                                has_space
                                    ? ", but for the blank and the space (see the key 'space')"
                                    : ", but for the blank (see the key 'space')");
  };
  if (declared.rank == 3 && is_known(declared.dims[2])) {
    check(declared.dims[2]);
  }
  return [=](const ModelOutput& output, const TensorView&) -> Json {
    const Result result = ctc.run(output);
    const int64_t count = output.tensor.dims[2];
    check(count);
    std::string line;
    for (const int64_t index : result[0].tensor.elements<const int64_t>()) {
      line += has_space && index == count - 1 ? " " : dictionary->at(index - 1);
    }
    const auto scores = result[1].tensor.elements<const float>();
    const float mean =
        std::reduce(scores.begin(), scores.end()) / std::max<size_t>(scores.size(), 1);
    return {{"text", line}, {"score", shortest(mean)}};
  };
}

}  // namespace

Postprocessor make_postprocessor(const ProcessingRuntime& processing, const std::string& task,
                                 const Json& settings, const TensorView& declared) {
  static const std::map<std::string, decltype(&class_postprocessor)> factories{
      {"classes", class_postprocessor},
      {"boxes", box_postprocessor},
      {"mask", mask_postprocessor},
      {"regions", region_postprocessor},
      {"text", text_postprocessor}};
  return factories.at(task)(processing, settings, declared);
}

ScoreActivation::ScoreActivation(const ProcessingRuntime& processing, const Json& settings,
                                 const std::string& op, size_t num_outputs,
                                 const sdk::Attributes& attributes)
    : for_scores_(processing, op, {kModelOutput}, num_outputs,
                  with_activation(attributes, settings, "softmax")),
      for_probabilities_(processing, op, {kModelOutput}, num_outputs,
                         with_activation(attributes, settings, "none")) {}

Result ScoreActivation::run(const ModelOutput& output) const {
  return run_on_output(output.holds_probabilities ? for_probabilities_ : for_scores_, output);
}

TopClasses::TopClasses(const ProcessingRuntime& processing, const Json& settings)
    : activation_(processing, settings, "classes", 4, {{"top", settings["top"].get<int64_t>()}}),
      threshold_(settings.value("threshold", -INFINITY)),
      labels_(labels_of(settings)) {}

Json TopClasses::run(const ModelOutput& output) const {
  const Result result = activation_.run(output);
  const TensorView indices = result[0].tensor;
  Json items = Json::array();
  for (int64_t at = 0; at < indices.size(); ++at) {
    if (at % indices.dims[1] == 0) {
      labels_.require_classes(result[3].tensor.elements<const int64_t>()[0]);
      items.push_back(Json::array());
    }
    const int64_t index = indices.elements<const int64_t>()[at];
    const float probability = result[2].tensor.elements<const float>()[at];
    if (probability < threshold_) {
      continue;
    }
    items.back().push_back({{"class", index},
                            {"label", labels_.at(index)},
                            {"score", shortest(result[1].tensor.elements<const float>()[at])},
                            {"probability", shortest(probability)}});
  }
  return items;
}

Json describe_outputs(const Result& outputs, size_t memory_limit) {
  Json described = Json::object();
  size_t numbers = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorView tensor = outputs[i].tensor;
    require_room_for(numbers += tensor.size(), memory_limit);
    described[std::string(outputs[i].name)] = {{"dtype", name_of(tensor.dtype)},
                                               {"shape", tensor.copy_shape()},
                                               {"data", elements_to_json(tensor)}};
  }
  return described;
}

}  // namespace hexrun::deploy
