// The user's choice of a device, as `llmc_session_options.device` spells it.

#include "runtime/devices/DeviceRequest.h"

#include "runtime/core/Error.h"

#include <charconv>

namespace llmc::runtime {
namespace {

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

} // namespace

DeviceRequest DeviceRequest::parse(std::string_view text) {
  if (text.empty())
    return {};
  constexpr std::string_view ptxSuffix = "+ptx";
  DeviceRequest request = {.onlyPtx = text.ends_with(ptxSuffix)};
  std::string_view rest = text;
  if (request.onlyPtx)
    rest.remove_suffix(ptxSuffix.size());

  request.name = rest.substr(0, rest.find_first_of(":,+"));
  rest.remove_prefix(request.name.size());
  if (rest.starts_with(':')) {
    int card = -1;
    const char *end =
        std::from_chars(rest.data() + 1, rest.data() + rest.size(), card).ptr;
    if (card >= 0) {
      request.card = card;
      rest.remove_prefix(end - rest.data());
    }
  }
  if (request.name.empty() || !rest.empty())
    fail(LLMC_INVALID_ARGUMENT, "'", text,
         "' does not name one device; write it like cpu, cuda, hip:1, x86-64 "
         "or sm_86+ptx");
  return request;
}

bool DeviceRequest::allows(const schema::Program &program) const {
  if ((onlyPtx && program.device() != schema::DeviceKind::Cuda) ||
      (card && program.device() == schema::DeviceKind::Cpu))
    return false;
  return name.empty() || name == nameOf(program.device()) ||
         name == program.target()->c_str();
}

} // namespace llmc::runtime
