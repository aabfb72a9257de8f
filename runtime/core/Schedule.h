// Turns a program's entries and expressions into the launches of one step.

#pragma once

#include "runtime/schema/artifact_generated.h"

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>
#include <span>
#include <vector>

namespace llmc::runtime {

/// All that a step's launches depend on.
struct StepShape {
  uint32_t tokens = 0;
  uint32_t logitRows = 0;
  uint32_t queryTiles = 0;
  /// Whether the program's sampler follows.
  bool samples = false;

  auto operator<=>(const StepShape &) const = default;
};

/// How much of the cache a step attends to, as `schema::Parameter` counts it.
struct StepReach {
  uint64_t keys = 0;
  uint64_t scores = 0;
  uint64_t windowKeys = 0;
  uint64_t windowScores = 0;

  /// Counts a sequence's tokens at positions [begin, end).
  void add(uint32_t begin, uint32_t end, uint32_t window);
};

/// 0 where the artifact does not say.
struct Cost {
  uint64_t bytes;
  uint64_t operations;
};

/// The most that a step may hold.
struct StepLimits {
  uint32_t tokens;
  uint32_t logitRows;
  uint32_t sequences;

  /// A sequence gives a sampler one row.
  uint32_t sampledRows() const { return std::min(logitRows, sequences); }
  /// No step within the limits exceeds this shape in any dimension.
  StepShape largestShape(uint32_t queryTile) const;
};

/// Memory as a device addresses it.
struct Region {
  uint64_t address = 0;
  uint64_t size = 0;
};

/// Where each `schema::Space` lies.
class Spaces {
public:
  Region &operator[](schema::Space space) {
    return regions[static_cast<size_t>(space)];
  }
  const Region &operator[](schema::Space space) const {
    return regions[static_cast<size_t>(space)];
  }

private:
  std::array<Region, static_cast<size_t>(schema::Space::MAX) + 1> regions;
};

struct Launch {
  uint32_t kernel;
  /// Never 0.
  uint32_t tasks;
  std::span<const uint64_t> arguments;
  const schema::Launch *source = nullptr;
};

uint64_t countBytes(const schema::Message &message, StepShape shape);

/// A device's part in a message that has rows.
struct Transfer {
  const schema::Message *message;
  Region place;
  /// It comes before the launch of this number, or after the last.
  size_t before;
};

class Schedule {
public:
  using Messages = flatbuffers::Vector<flatbuffers::Offset<schema::Message>>;

  /// `messages` are the plan's, if it has any.
  Schedule(const schema::Program &program, uint32_t processors,
           StepLimits limits, const Messages *messages = nullptr);

  /// Enough for any step within the limits, with any number of processors.
  uint64_t scratchBytes();

  /// Fixes the addresses, and checks each entry's arguments against them.
  void bind(const Spaces &addresses);

  /// Valid until the next call. Allocates nothing, and does no work if the
  /// shape is the last one's, as it is throughout decoding.
  std::span<const Launch> resolve(StepShape shape);
  /// Those among the launches that `resolve` last gave.
  std::span<const Transfer> transfers() const { return resolvedTransfers; }
  /// For each launch that `resolve` last gave.
  std::vector<Cost> findCosts(StepReach reach);

private:
  StepShape largestShapeOf(const schema::Entry &entry) const;
  void evaluate(StepShape shape, StepReach reach = {});
  void start(StepShape shape);
  void addEntry(const schema::Entry &entry, StepShape shape);
  void addLaunch(const schema::Launch &launch, StepShape shape);
  void addTransfer(const schema::Transfer &transfer, StepShape shape);

  const schema::Program &program;
  uint32_t processors;
  StepLimits limits;
  const Messages *messages;
  /// Those of the program that a step can reach, and its sampler.
  std::vector<const schema::Entry *> entries;
  Spaces spaces;
  std::vector<uint64_t> values;
  std::vector<uint64_t> arguments;
  std::vector<Launch> launches;
  std::vector<Transfer> resolvedTransfers;
  /// What `launches` were made for; no tokens if for nothing.
  StepShape resolved;
};

} // namespace llmc::runtime
