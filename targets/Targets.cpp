// Finds targets by name.

#include "targets/Targets.h"

#include "compiler/support/Error.h"
#include "compiler/target/Target.h"

using namespace llmc;
using compiler::Target;

const std::vector<const Target *> &targets::getTargets() {
  static const std::vector<const Target *> all = [] {
    std::vector<const Target *> list;
    addX86Targets(list);
    addNvidiaTargets(list);
    addAmdTargets(list);
    return list;
  }();
  return all;
}

std::vector<const Target *>
targets::findTargets(const std::vector<std::string> &names) {
  llvm::SetVector<const Target *, std::vector<const Target *>> found;
  for (const std::string &name : names) {
    auto matches =
        llvm::make_filter_range(getTargets(), [&](const Target *target) {
          return name == target->description.name ||
                 (name == "cpu" &&
                  target->description.device == schema::DeviceKind::Cpu);
        });
    if (matches.empty()) {
      std::string known;
      for (const Target *target : getTargets())
        known += target->description.name + ", ";
      compiler::fail("there is no target '{}'; choose from {}cpu and native",
                     name, known);
    }
    found.insert_range(matches);
  }
  return found.takeVector();
}
