// Undoes a body's content codings (RFC 9110, section 8.4): gzip and deflate.
#pragma once

#include "serve/message.hpp"

namespace hexrun::serve {

/// Throws an HttpError unless `decode_content` knows each coding of the list, and they are few.
void check_content_encoding(std::string_view list);

/// Replaces the body with what it stands for. Throws an HttpError if that is over `limit` bytes, or
/// if the data are damaged, cut short, or followed by others.
void decode_content(Request& request, size_t limit);

}  // namespace hexrun::serve
