// The user's choice of devices, as `llmc_session_options.device` spells it.

#include "runtime/devices/DeviceRequest.h"

#include "runtime/core/Error.h"

#include <charconv>
#include <set>

namespace llmc::runtime {
namespace {

std::optional<int> parseIndex(std::string_view text) {
  int index = -1;
  const char *end =
      std::from_chars(text.data(), text.data() + text.size(), index).ptr;
  if (end != text.data() + text.size() || index < 0)
    return std::nullopt;
  return index;
}

DeviceRequest parseOne(std::string_view text) {
  constexpr std::string_view ptxSuffix = "+ptx";
  DeviceRequest request = {.onlyPtx = text.ends_with(ptxSuffix)};
  std::string_view rest = text;
  if (request.onlyPtx)
    rest.remove_suffix(ptxSuffix.size());
  request.card = parseIndex(rest);
  if (request.card)
    return request;

  request.name = rest.substr(0, rest.find_first_of(":+ "));
  rest.remove_prefix(request.name.size());
  if (rest.starts_with(':'))
    request.card = parseIndex(rest.substr(1));
  if (request.name.empty() || (!rest.empty() && !request.card))
    fail(LLMC_INVALID_ARGUMENT, "'", text,
         "' does not name one device; write it like cpu, cuda, hip:1, x86-64 "
         "or sm_86+ptx, and several like cuda:0,cuda:2");
  return request;
}

} // namespace

std::vector<DeviceRequest> DeviceRequest::parseList(std::string_view text) {
  if (text.empty())
    return {{}};
  std::vector<DeviceRequest> requests;
  for (size_t start = 0; start <= text.size();) {
    size_t end = std::min(text.find(',', start), text.size());
    requests.push_back(parseOne(text.substr(start, end - start)));
    start = end + 1;
  }
  return requests;
}

bool DeviceRequest::allows(const schema::Program &program) const {
  if (nameOf(program.device()).empty() ||
      (onlyPtx && program.device() != schema::DeviceKind::Cuda) ||
      (card && program.device() == schema::DeviceKind::Cpu))
    return false;
  return name.empty() || name == nameOf(program.device()) ||
         name == program.target()->c_str();
}

std::string_view nameOf(schema::DeviceKind kind) {
  switch (kind) {
  case schema::DeviceKind::Cpu:
    return "cpu";
  case schema::DeviceKind::Cuda:
    return "cuda";
  case schema::DeviceKind::Hip:
    return "hip";
  }
  return {};
}

std::string listTargets(const std::vector<const schema::Program *> &programs) {
  std::set<std::string> seen;
  std::string text;
  for (const schema::Program *program : programs)
    if (seen.insert(program->target()->str()).second)
      text += concatenate(text.empty() ? "" : ", ", program->target()->c_str());
  return text;
}

} // namespace llmc::runtime
