// What the writer and the reader of an artifact agree on, beside the schema.

#pragma once

#include "runtime/schema/artifact_generated.h"

#include <array>
#include <cstdint>

namespace llmc::schema {

/// The line ends show up a transfer in text mode.
inline constexpr std::array<char, 8> magic = {'L',  'L',  'M',    'C',
                                              '\r', '\n', '\x1a', '\n'};
/// Rises when the schema gains something that an older runtime must not ignore.
/// Version 2 added sliding windows, RoPE's long frequencies and new kinds of
/// launch: those that sample, and those that overlap. Version 3 added plans of
/// several devices.
inline constexpr uint32_t formatVersion = 3;
inline constexpr uint32_t oldestFormatVersion = 1;
inline constexpr uint64_t segmentAlignment = 4096;
/// A segment has one checksum for each piece of this size, so that all cores
/// can share the work.
inline constexpr uint64_t checksumPieceBytes = uint64_t{4} << 20;

/// The first bytes of a file, little-endian. The `Artifact` table follows.
struct Preamble {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t headerBytes;
  /// XXH3-64 of the `Artifact` flatbuffer.
  uint64_t headerChecksum;
  uint64_t fileBytes;
};
static_assert(sizeof(Preamble) == 32);

} // namespace llmc::schema
