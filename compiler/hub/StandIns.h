// GGUF files that have their headers and no weights, to plan a model from.

#pragma once

#include "compiler/hub/Remote.h"

#include <filesystem>

namespace llmc::compiler::hub {

/// A temporary folder, removed with this object. Each file that is added keeps
/// the last part of its name, so the parts of a split model find one another.
class StandIns {
public:
  StandIns();
  StandIns(const StandIns &) = delete;
  ~StandIns();

  /// Makes a sparse file as long as `file`, with only what a graph is built
  /// from.
  std::filesystem::path add(Remote &remote, const RemoteFile &file);

  /// Adds a file that is on this machine.
  std::filesystem::path link(const std::filesystem::path &file);

private:
  std::filesystem::path folder;
};

} // namespace llmc::compiler::hub
