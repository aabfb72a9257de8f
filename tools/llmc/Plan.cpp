// Prints a memory plan as a table or as JSON.

#include "tools/llmc/Plan.h"

#include "compiler/driver/MemoryPlan.h"
#include "tools/commands/Json.h"
#include "tools/commands/Report.h"

namespace llmc::tools {

using compiler::DeviceUse;
using compiler::MemoryPlan;

static Json toJson(const DeviceUse &use) {
  return {{"weights", use.weights},
          {"kv", use.cache},
          {"scratch", use.scratch},
          {"reserve", use.reserve},
          {"total", use.getTotal()}};
}

static Json toJson(const MemoryPlan &plan) {
  Json json = {{"fits", plan.fits()},
               {"kv", plan.cacheFormat},
               {"max_context", plan.maxContext},
               {"devices", Json::array()},
               {"context", plan.context},
               {"sequences", plan.sequences},
               {"tp", plan.split.ranks},
               {"pp", plan.split.getStages()},
               {"host", nullptr},
               {"alternatives", Json::array()}};
  for (const DeviceUse &use : plan.devices) {
    auto [first, count] = plan.getLayers(std::ssize(json["devices"]));
    json["devices"]
        .emplace_back(toJson(use))
        .update({{"vram", use.capacity ? Json(use.capacity) : Json()},
                 {"first_layer", first},
                 {"layers", count}});
  }
  if (plan.host)
    (json["host"] = toJson(*plan.host))
        .update({{"layers", plan.split.hostLayers},
                 {"expert_layers", plan.split.hostMixtures}});
  for (const compiler::Remedy &remedy : plan.remedies)
    json["alternatives"].push_back(
        {{"options", remedy.options}, {"cost", remedy.cost}});
  return json;
}

void plan(const compiler::CompileOptions &options, bool json) {
  MemoryPlan plan = compiler::planMemory(options);
  if (json)
    printJson(toJson(plan));
  else
    fmt::print("{}", plan.print());
  flushOutput();
  if (!plan.fits())
    failCommand("{} does not fit", plan.model);
}

} // namespace llmc::tools
