// A hand-built artifact whose "logits" list the tokens in a sequence's cache.

#pragma once

#include "llmc/llmc.h"
#include "runtime/schema/Format.h"

#include <atomic>
#include <memory>
#include <string>
#include <vector>

namespace llmc::test {

/// Logit p of a row is the cached token at position p, or -1 past the row's
/// own position. The last logit is the row's RoPE variant, and a token that was
/// cached under the other one is a NaN. The CPU kernels are jumps into this
/// process.
struct ToyArtifact {
  static constexpr uint32_t vocabulary = 50;
  static constexpr uint32_t context = 40;
  static constexpr uint32_t pageTokens = 4;
  static constexpr uint32_t queryTile = 3;
  /// Tokens that come back as a NaN, and as the sum of two denormals.
  static constexpr int32_t poison = 49;
  static constexpr int32_t denormal = 48;
  enum : uint32_t { CodeSegment, WeightsSegment, TextSegment };

  ToyArtifact();

  schema::ProgramT &program() { return *header.plans[0]->programs[0]; }
  /// Adds a plan like the first, for another target.
  schema::ProgramT &addTarget(const std::string &target,
                              schema::DeviceKind device, uint32_t architecture);
  /// Rows then list the last `window` tokens from a pool of their own, and -2
  /// for earlier ones if pool 0 has no bytes.
  schema::PoolT &addWindow(uint32_t window);
  /// Makes the first plan one of three slots: slot 0 only passes the tokens on,
  /// slot 1 is the former program, and slot 2 only receives the logits. Call it
  /// after any other change.
  void split();
  /// Makes the first plan one for sm_90 or gfx1100, for StandIn.h, with all
  /// that makes a driver do something more.
  void moveToGpu(schema::DeviceKind device);
  /// The whole file, with right checksums.
  std::string serialize() const;

  /// Counts the tokens that kernels have computed.
  static inline std::atomic<uint32_t> computed;

  schema::ArtifactT header;
  std::vector<std::string> segments;
};

/// Makes the preamble's checksum match the header that follows it.
void sealHeader(std::string &file);

/// A file that lives in memory.
class MemoryFile {
public:
  explicit MemoryFile(const std::string &contents);
  MemoryFile(const MemoryFile &) = delete;
  ~MemoryFile();
  std::string path() const;

private:
  int descriptor;
};

using SessionHandle = std::unique_ptr<llmc_session, void (*)(llmc_session *)>;

struct Loaded {
  llmc_status status;
  SessionHandle session;
};

/// Opens `file` and creates a session, which outlives the artifact's handle.
Loaded load(const std::string &file, const llmc_session_options &options = {},
            const llmc_monitor &monitor = {});

/// The tokens that a row of the toy's logits lists.
std::vector<int32_t> readHistory(llmc_session *session, uint32_t row);

} // namespace llmc::test
