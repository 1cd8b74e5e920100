// What the server tells Prometheus.
#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "serve/queue.hpp"

namespace hexrun::serve {

class Metrics {
 public:
  /// Labels are kept for ever, so `model` must be one of the deployment's.
  void count_request(const std::string& model, unsigned status, Clock::duration taken) {
    requests_.Add({{"model", model}, {"code", std::to_string(status)}}).Increment();
    if (status == 200) {
      observe(request_seconds_, model, taken);
    }
  }

  void count_run(const std::string& model, Clock::duration taken) {
    observe(run_seconds_, model, taken);
  }

  Response report(Queue::Load load) {
    in_flight_.Add({{"state", "running"}}).Set(load.running);
    in_flight_.Add({{"state", "waiting"}}).Set(load.waiting);
    Response response =
        text_response(200, prometheus::TextSerializer().Serialize(registry_.Collect()));
    response.headers["Content-Type"] = "text/plain; version=0.0.4; charset=utf-8";
    return response;
  }

 private:
  using Histograms = prometheus::Family<prometheus::Histogram>;

  static void observe(Histograms& family, const std::string& model,
                      std::chrono::duration<double> taken) {
    static const prometheus::Histogram::BucketBoundaries bounds{
        0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30};
    family.Add({{"model", model}}, bounds).Observe(taken.count());
  }

  prometheus::Registry registry_;
  prometheus::Family<prometheus::Counter>& requests_ =
      prometheus::BuildCounter()
          .Name("hexrun_requests_total")
          .Help("Requests to infer, by their status")
          .Register(registry_);
  prometheus::Family<prometheus::Gauge>& in_flight_ =
      prometheus::BuildGauge()
          .Name("hexrun_requests_in_flight")
          .Help("Requests that hold a slot in the queue")
          .Register(registry_);
  Histograms& request_seconds_ = prometheus::BuildHistogram()
                                     .Name("hexrun_request_seconds")
                                     .Help("From a request's headers to its response")
                                     .Register(registry_);
  Histograms& run_seconds_ = prometheus::BuildHistogram()
                                 .Name("hexrun_run_seconds")
                                 .Help("The part of that in models and their processing")
                                 .Register(registry_);
};

}  // namespace hexrun::serve
