#include "serve/workers.hpp"

#include <system_error>

#include "serve/content_coding.hpp"

namespace hexrun::serve {
namespace {

/// The stack size of oneTBB's threads, which run models too. `std::thread` would take all of
/// `ulimit -s`.
constexpr size_t kStackBytes = 4 << 20;

}  // namespace

Workers::Workers(const Options& options, Queue& queue, Service& service)
    : body_limit_(options.body_megabytes * 1'000'000), queue_(queue), service_(service) {
  threads_.reserve(options.running);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  const std::unique_ptr<pthread_attr_t, int (*)(pthread_attr_t*)> owner(&attributes,
                                                                        pthread_attr_destroy);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  const auto start = [](void* self) -> void* {
    static_cast<Workers*>(self)->work();
    return nullptr;
  };
  while (threads_.size() < options.running) {
    pthread_t thread{};
    if (const int failure = pthread_create(&thread, &attributes, start, this); failure != 0) {
      stop();
      fail(HXR_ERROR_MEMORY, "cannot start a thread for each of the ", options.running,
           " --requests: ", std::generic_category().message(failure));
    }
    threads_.push_back(thread);
  }
}

Workers::~Workers() { stop(); }

void Workers::stop() {
  queue_.close();
  for (const pthread_t thread : threads_) {
    pthread_join(thread, nullptr);
  }
}

Response Workers::answer(Request& request) {
  try {
    decode_content(request, body_limit_);
    Response response = service_.answer(request);
    request.body = Buffer();
    return response;
  } catch (const std::exception&) {
    request.body = Buffer();
    return retry_on_bad_alloc(failure_response);
  }
}

void Workers::work() {
  while (Job* job = queue_.take()) {
    Response response = answer(job->request());
    queue_.finish();
    job->deliver(std::move(response));
  }
}

}  // namespace hexrun::serve
