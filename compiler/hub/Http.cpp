// Sends requests through libcurl.

#include "compiler/hub/Http.h"

#include <curl/curl.h>
#include <llvm/ADT/StringExtras.h>

namespace llmc::compiler::hub {

static constexpr int maxRedirects = 10;
static constexpr long connectSeconds = 10;
static constexpr long stallSeconds = 30;

std::string escapeUrl(std::string_view text, std::string_view keep) {
  std::string result;
  for (char byte : text) {
    if (llvm::isAlnum(byte) || llvm::StringRef("-._~").contains(byte) ||
        llvm::StringRef(keep).contains(byte))
      result += byte;
    else
      result += fmt::format("%{:02X}", static_cast<uint8_t>(byte));
  }
  return result;
}

/// scheme://host:port, or empty if `url` is not one.
static std::string getOrigin(const std::string &url) {
  std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(),
                                                             curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK)
    return "";
  auto get = [&](CURLUPart part) {
    char *text = nullptr;
    curl_url_get(parsed.get(), part, &text, CURLU_DEFAULT_PORT);
    std::string copy = llvm::StringRef(text).lower();
    curl_free(text);
    return copy;
  };
  return fmt::format("{}://{}:{}", get(CURLUPART_SCHEME), get(CURLUPART_HOST),
                     get(CURLUPART_PORT));
}

HttpClient::HttpClient(const Settings &settings)
    : settings(settings), trustedOrigin(getOrigin(settings.endpoint)),
      handle(curl_easy_init(), curl_easy_cleanup) {
  if (!trustedOrigin.starts_with("http"))
    fail("HF_ENDPOINT is {:?}, but should be a URL that starts with https://",
         settings.showEndpoint());
  if (!handle)
    fail("libcurl did not start");
  CURL *curl = handle.get();
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "llmc/" LLMC_VERSION);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, connectSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, stallSeconds);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 512L << 10);
  curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  if (!settings.certificateFile.empty())
    curl_easy_setopt(curl, CURLOPT_CAINFO, settings.certificateFile.c_str());
}

/// Takes the status and headers of the response that is arriving.
static void readHead(CURL *curl, Response &response) {
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
  for (curl_header *header = nullptr;
       (header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header));)
    response.headers.emplace(llvm::StringRef(header->name).lower(),
                             header->value);
}

namespace {

/// The state of libcurl's callback, which no exception may leave.
struct Transfer {
  CURL *curl;
  const Request &request;
  Response &response;
  std::exception_ptr error;

  static size_t write(char *data, size_t, size_t size, void *self) {
    auto &transfer = *static_cast<Transfer *>(self);
    try {
      if (transfer.response.status == 0)
        readHead(transfer.curl, transfer.response);
      if (transfer.response.isSuccess())
        transfer.request.receive(transfer.response, {data, size});
      return size;
    } catch (...) {
      transfer.error = std::current_exception();
      return 0;
    }
  }
};

} // namespace

std::string HttpClient::sendOnce(const std::string &url, const Request &request,
                                 Response &response) {
  CURL *curl = handle.get();
  std::string origin = getOrigin(url);
  bool sendsToken = origin == trustedOrigin && !settings.token.empty();
  std::string range = fmt::format("{}-", request.offset);
  Transfer transfer{curl, request, response};
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER,
                   sendsToken ? settings.token.c_str() : nullptr);
  curl_easy_setopt(curl, request.receive ? CURLOPT_HTTPGET : CURLOPT_NOBODY,
                   1L);
  curl_easy_setopt(curl, CURLOPT_RANGE,
                   request.offset ? range.c_str() : nullptr);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Transfer::write);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);

  CURLcode code = curl_easy_perform(curl);
  if (transfer.error)
    std::rethrow_exception(transfer.error);
  if (code != CURLE_OK)
    throw Unavailable(
        fmt::format("the connection to {} failed ({}); check the network, "
                    "https_proxy and HF_ENDPOINT",
                    origin, curl_easy_strerror(code)),
        /*mayPass=*/true);
  readHead(curl, response);
  const char *target = nullptr;
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &target);
  return target ? target : "";
}

Response HttpClient::send(const Request &request) {
  Response response;
  std::string url = request.url;
  for (int redirects = 0; redirects <= maxRedirects; ++redirects) {
    url = sendOnce(url, request, response);
    if (url.empty() || response.headers.contains(request.stopAtHeader))
      return response;
    response.status = 0;
    std::erase_if(response.headers, [](const auto &header) {
      return !header.first.starts_with("x-");
    });
  }
  throw Unavailable(fmt::format("{} redirects more than {} times",
                                trustedOrigin, maxRedirects),
                    /*mayPass=*/false);
}

} // namespace llmc::compiler::hub
