// Chooses among an artifact's plans by the devices that are present.

#include "runtime/core/Device.h"
#include "runtime/devices/DeviceRequest.h"
#include "runtime/devices/cpu/CpuDevice.h"
#include "runtime/devices/doctor/Diagnosis.h"
#include "runtime/devices/gpu/OpenGpu.h"

namespace llmc::runtime {
namespace {

using schema::DeviceKind;
using Programs = std::vector<const schema::Program *>;

std::string listTargets(const Programs &programs) {
  std::string text;
  for (const schema::Program *program : programs)
    text += concatenate(text.empty() ? "" : ", ", program->target()->c_str());
  return text;
}

} // namespace

std::unique_ptr<Device> openDevice(const Artifact &artifact,
                                   const llmc_session_options &options,
                                   const Host &host) {
  std::string_view spelling = options.device ? options.device : "";
  DeviceRequest request = DeviceRequest::parse(spelling);
  auto programsFor = [&](DeviceKind kind) {
    Programs programs = artifact.programs();
    std::erase_if(programs, [&](const schema::Program *program) {
      return program->device() != kind || !request.allows(*program);
    });
    return programs;
  };
  Programs cpuPrograms = programsFor(DeviceKind::Cpu);

  std::string whyNoGpu;
  for (DeviceKind kind : {DeviceKind::Cuda, DeviceKind::Hip}) {
    Programs programs = programsFor(kind);
    if (programs.empty())
      continue;
    try {
      return openGpuDevice(artifact, programs, startDriver(kind, host), request,
                           options.threads);
    } catch (const NoGpu &reason) {
      whyNoGpu +=
          concatenate("\n  ", listTargets(programs), ": ", reason.what());
    } catch (const Error &error) {
      // A GPU that should work and does not is never a reason for a slow run.
      fail(error.status, error.what(),
           cpuPrograms.empty() ? "" : " (device 'cpu' runs without the GPU)");
    }
  }

  if (!cpuPrograms.empty()) {
    std::unique_ptr<Device> device =
        openCpuDevice(artifact, cpuPrograms, options.threads);
    if (!whyNoGpu.empty())
      device->note = "running on the CPU, as no GPU here suits:" + whyNoGpu;
    return device;
  }
  if (!whyNoGpu.empty())
    fail(LLMC_NO_DEVICE, "no GPU here can run ", artifact.path(),
         " (--target cpu compiles for the CPU):", whyNoGpu);
  if (spelling.empty())
    fail(LLMC_NO_DEVICE, artifact.path(),
         " is for devices that this runtime does not know; use a newer one");
  fail(LLMC_NO_DEVICE, artifact.path(), " has no kernels for device '",
       spelling, "': it was compiled for ", listTargets(artifact.programs()),
       "; name one of those, or compile it with another --target");
}

} // namespace llmc::runtime
