// A small HTTP client that shows its token to one origin only.

#pragma once

#include "compiler/hub/Settings.h"
#include "compiler/support/Error.h"

#include <functional>
#include <map>
#include <memory>

namespace llmc::compiler::hub {

/// The server could not be reached, or would not answer. A cache may do.
class Unavailable : public Error {
public:
  Unavailable(const std::string &message, bool mayPass)
      : Error(message), mayPass(mayPass) {}

  /// Whether trying again could help.
  bool mayPass;
};

struct Response {
  long status = 0;
  /// By lower-case name. Those that start with "x-" last through redirects.
  std::map<std::string, std::string, std::less<>> headers;

  bool isSuccess() const { return status / 100 == 2; }

  /// Empty if absent.
  std::string_view getHeader(std::string_view name) const {
    auto found = headers.find(name);
    return found == headers.end() ? std::string_view() : found->second;
  }
};

struct Request {
  std::string url;
  /// Asks for the body from this byte on. The server may send all of it.
  uint64_t offset = 0;
  /// Takes each part of a successful response's body, and may throw. Without
  /// one, this is a HEAD request.
  std::function<void(const Response &, std::string_view)> receive;
  /// A redirect that has this header is not followed.
  std::string_view stopAtHeader;
};

class HttpClient {
public:
  /// Only requests to the endpoint's scheme, host and port carry the token.
  explicit HttpClient(const Settings &settings);

  /// Follows redirects. Throws `Unavailable` if no whole response arrives.
  Response send(const Request &request);

private:
  /// Returns where the response redirects to, if anywhere.
  std::string sendOnce(const std::string &url, const Request &request,
                       Response &response);

  const Settings &settings;
  std::string trustedOrigin;
  std::unique_ptr<void, void (*)(void *)> handle;
};

/// Percent-encodes all but unreserved characters and those in `keep`.
std::string escapeUrl(std::string_view text, std::string_view keep = "");

} // namespace llmc::compiler::hub
