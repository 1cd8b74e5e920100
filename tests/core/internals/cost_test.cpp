#include <gmock/gmock.h>

#include <random>

#include "cost/fitting.hpp"
#include "cost/search.hpp"

namespace hexrun::core {
namespace {

/// Edge 0 is the input, and edge v + 1 is made by vertex v. The last is the output.
void add_vertex(WorkGraph& graph, const std::vector<uint32_t>& reads, double macs, double bytes) {
  if (graph.edges.empty()) {
    graph.edges.push_back({bytes});
  }
  Vertex vertex{.has_macs = macs > 0};
  for (const uint32_t read : reads) {
    if (read > 0) {
      vertex.producers.push_back(read - 1);
    }
  }
  graph.edges.back().is_output = false;
  graph.edges.push_back({bytes, static_cast<uint32_t>(graph.vertices.size()), true});
  graph.works.push_back({.origin = graph.works.size(), .macs = macs, .reads = reads});
  graph.vertices.push_back(vertex);
}

TEST(CostModel, CountsLaunchesCopiesAndOverlap) {
  CostModel model;
  add_vertex(model.graph, {0}, 0, 100);
  add_vertex(model.graph, {1}, 1, 100);
  add_vertex(model.graph, {1}, 1, 100);
  add_vertex(model.graph, {2, 3}, 0, 100);
  model.devices = {{.compute = {1, 20, 30, 2}},
                   {.waits = true, .latency = 5, .per_byte = 0.01, .compute = {1, 1, 3, 1}}};
  EXPECT_DOUBLE_EQ(model.predict({0, 0, 0, 0}).seconds, 1 + 20 + 30 + 2);
  EXPECT_DOUBLE_EQ(model.predict({1, 1, 1, 1}).seconds, 5 + (1 + 1 + 3 + 1) + 2);
  EXPECT_DOUBLE_EQ(model.predict({0, 0, 1, 0}).seconds, 1 + std::max(20, 5 + 3 + 2) + 2);
  EXPECT_DOUBLE_EQ(model.predict({1, 0, 0, 1}).seconds, (5 + 1 + 2) + 50 + (5 + 1 + 3));
  EXPECT_EQ(model.predict({0, 0, 1, 0}).partitions, 4);
}

CostModel random_model(unsigned seed) {
  std::mt19937 random(seed);
  const auto between = [&](double least, double most) {
    return least * std::pow(most / least, static_cast<double>(random()) / std::mt19937::max());
  };
  CostModel model;
  for (uint32_t v = 0; v < 8; ++v) {
    std::vector<uint32_t> reads{v - std::min<uint32_t>(v, random() % 3)};
    if (random() % 3 == 0) {
      reads.push_back(random() % (v + 1));
    }
    add_vertex(model.graph, reads, random() % 2 == 0 ? between(1, 30) : 0, between(1, 10));
  }
  for (int device = 0; device < 3; ++device) {
    const bool is_card = device > 0;
    const double speed = is_card ? between(0.5, 10) : 1;
    DeviceCost& cost = model.devices.emplace_back(DeviceCost{.waits = is_card});
    cost.latency = is_card ? between(0.3, 10) : 0;
    cost.per_byte = is_card ? between(0.03, 1) : 0;
    for (const WorkGraph::Work& work : model.graph.works) {
      cost.compute.push_back((work.macs + 0.3) / speed);
      cost.accepts.push_back(!is_card || random() % 5 > 0);
    }
  }
  return model;
}

double least_time(const CostModel& model, Mapping& mapping, size_t vertex = 0) {
  if (vertex == mapping.size()) {
    return model.predict(mapping).seconds;
  }
  double least = HUGE_VAL;
  for (mapping[vertex] = 0; mapping[vertex] < model.devices.size(); ++mapping[vertex]) {
    if (model.devices[mapping[vertex]].accepts[vertex]) {
      least = std::min(least, least_time(model, mapping, vertex + 1));
    }
  }
  return least;
}

TEST(Search, ComesNearTheExhaustiveBestOnRandomGraphs) {
  int near = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    const CostModel model = random_model(seed);
    Mapping on_cpu(model.graph.vertices.size());
    const Mapping found = search_mapping(model, {on_cpu, on_cpu, on_cpu});
    for (size_t v = 0; v < found.size(); ++v) {
      ASSERT_TRUE(model.devices[found[v]].accepts[v]);
    }
    near += model.predict(found).seconds <= 1.02 * least_time(model, on_cpu) ? 1 : 0;
  }
  EXPECT_GE(near, 196);
}

TEST(Fitting, TellsALaunchFromCopiesAndWork) {
  const Schedule empty{std::make_unique<Graph>()};
  Observation seen(empty, {});
  seen.devices["card"].info.name = "card";
  for (const auto& [macs, bytes] : {std::pair(1e6, 1e3), {0, 1e5}, {4e7, 1e5}, {2e6, 3e6}}) {
    add_vertex(seen.graph, {0}, macs, 0);
    const double seconds = 2e-4 + bytes / 1e9 + macs / 1e11;
    seen.partitions.push_back({"card", {seen.partitions.size()}, seconds, bytes});
  }
  const DeviceCost card = fit_cost_model({&seen, 1}).devices.at(0);
  EXPECT_NEAR(card.latency, 2e-4, 2e-6);
  EXPECT_NEAR(card.per_byte, 1e-9, 1e-11);
  EXPECT_NEAR(card.compute[2], 4e-4, 4e-6);
}

}  // namespace
}  // namespace hexrun::core
