// A fixed pool of threads, each of which takes a job, decompresses its body, and answers it.
#pragma once

#include <pthread.h>

#include <vector>

#include "serve/queue.hpp"
#include "serve/serve.hpp"

namespace hexrun::serve {

class Workers {
 public:
  /// Throws if the threads cannot start.
  Workers(const Options& options, Queue& queue, Service& service);

  /// Closes the queue, and waits for the jobs in it.
  ~Workers();

 private:
  void work();
  Response answer(Request& request);
  void stop();

  const size_t body_limit_;
  Queue& queue_;
  Service& service_;
  std::vector<pthread_t> threads_;
};

}  // namespace hexrun::serve
