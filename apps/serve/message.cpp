#include "serve/message.hpp"

#include "lib/text/json.hpp"

namespace hexrun::serve {
namespace {

unsigned status_of(const Error& error) {
  switch (error.status()) {
    case HXR_ERROR_USAGE:
    case HXR_ERROR_INVALID:
    case HXR_ERROR_UNSUPPORTED:
      return 400;
    case HXR_ERROR_MEMORY:
      return 503;
    case HXR_ERROR_CANCELLED:
      return 504;
    default:
      return 500;
  }
}

}  // namespace

Response text_response(unsigned status, std::string_view body) {
  Response response{status, Buffer()};
  response.body.append(body);
  return response;
}

Response error_response(unsigned status, std::string_view message) {
  constexpr size_t kLongest = 8192;  // A message may quote the request.
  Response response = text_response(status, dump_line({{"error", message.substr(0, kLongest)}}));
  if (status == 429 || status == 503) {
    response.headers.emplace("Retry-After", "1");
  }
  return response;
}

Response failure_response() {
  try {
    throw;
  } catch (const HttpError& refusal) {
    return error_response(refusal.status(), refusal.what());
  } catch (const Error& error) {
    return error_response(status_of(error), error.what());
  } catch (const std::bad_alloc&) {
    return error_response(503, "there is not enough memory");
  } catch (const std::exception& error) {
    return error_response(500, error.what());
  }
}

}  // namespace hexrun::serve
