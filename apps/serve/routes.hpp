// The server's routes: the Open Inference Protocol's, its metrics, and one for plain pictures.
#pragma once

#include "lib/deployment/deployment.hpp"
#include "serve/metrics.hpp"
#include "serve/protocol.hpp"

namespace hexrun::serve {

class Routes : public Service {
 public:
  Routes(const deploy::Deployment& deployment, Queue& queue);

  std::vector<std::string> names() const;

  bool is_work(const Request& request) const override;
  Response answer(Request& request) override;
  void record(const Request& request, unsigned status, Clock::duration taken) override;

 private:
  /// What the protocol calls a model: one of the deployment's, or the whole with its processing.
  struct Served {
    std::string name;
    const deploy::DeployedModel* model;  ///< It is null for the whole deployment.
    std::vector<deploy::Signature> inputs;
    std::vector<deploy::Signature> outputs;
  };

  struct Target {
    std::string_view name;
    std::string_view action;  ///< Such as "/infer". Empty for the metadata.
    const Served* served;     ///< It is null if no model has that name.
  };

  std::optional<Target> target_of(std::string_view path) const;
  Response of_server(const Request& request);
  Response of_model(Request& request, const Target& target);
  Response infer(Request& request, const Served& served);
  Json answer_for(const std::vector<Input>& inputs, const Cancelled& cancelled) const;
  Json answer_for(std::string_view file, const Cancelled& cancelled) const;

  template <class Work>
  auto timed(const Served& served, const Work& work);

  const deploy::Deployment& deployment_;
  Queue& queue_;
  std::vector<Served> served_;
  Metrics metrics_;
};

}  // namespace hexrun::serve
