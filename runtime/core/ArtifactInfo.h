// Describes an artifact in the structures of the C API.

#pragma once

#include "llmc/llmc.h"
#include "runtime/core/Artifact.h"

namespace llmc::runtime {

/// Owns the arrays that `info` points to. Its strings are the artifact's.
class ArtifactInfo {
public:
  explicit ArtifactInfo(const Artifact &artifact);
  ArtifactInfo(const ArtifactInfo &) = delete;

  const llmc_artifact_info &get() const { return info; }

private:
  std::vector<std::vector<llmc_image_info>> images;
  std::vector<llmc_program_info> programs;
  std::vector<uint32_t> programSlots;
  std::vector<llmc_plan_info> plans;
  llmc_artifact_info info;
};

} // namespace llmc::runtime
