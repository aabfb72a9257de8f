// An artifact, mapped or in memory, whose header has been checked.

#pragma once

#include "runtime/core/Host.h"
#include "runtime/core/Mapping.h"
#include "runtime/core/ThreadPool.h"
#include "runtime/schema/Format.h"

#include <string>
#include <vector>

namespace llmc::runtime {

/// A segment as a device needs it: verified, with its random weights made.
struct LoadedSegment {
  Bytes bytes;
  /// Empty where `bytes` lie in the artifact's own mapping.
  Mapping storage;
};

/// Immutable. Every index and range in the header can be trusted.
class Artifact {
public:
  explicit Artifact(std::string path);
  /// Unless it `copies` them, the bytes must outlive it.
  Artifact(Bytes bytes, bool copies);

  /// For messages.
  const std::string &path() const { return filePath; }
  uint64_t fileBytes() const { return contents.size(); }
  const schema::Artifact &header() const { return *root; }
  const schema::Model &model() const { return *root->model(); }
  const schema::Segment &segment(uint32_t index) const {
    return *root->segments()->Get(index);
  }
  uint64_t weightBytes(const schema::Program &program) const {
    return segment(program.weights_segment()).loaded_size();
  }
  /// Tells artifacts apart: the header holds every segment's checksums.
  uint64_t identity() const { return preamble.headerChecksum; }
  /// Those of all plans, in the artifact's order.
  std::vector<const schema::Program *> programs() const;
  const schema::Plan &planOf(const schema::Program &program) const;

  /// Throws if another file has been written over this one since it was opened.
  void checkUnchanged() const;

  /// The stored bytes of a segment, once they have matched their checksums.
  Bytes read(uint32_t index, ThreadPool &pool) const;
  /// The same on the calling thread alone, for a small segment.
  Bytes read(uint32_t index) const;
  /// Advances `host` by the segment's loaded size.
  LoadedSegment load(uint32_t index, ThreadPool &pool, Host &host) const;
  /// Writes a part of what `load` gives. `begin` is the start of a
  /// checksum's piece, and the part ends with a piece or with the segment.
  void unpack(uint32_t index, uint64_t begin, std::span<std::byte> part,
              ThreadPool &pool) const;

private:
  /// `write(offset, stored)` is called for each piece in [begin, end), in
  /// parallel, with those of its bytes that the file holds.
  template <typename Write>
  void verify(uint32_t index, uint64_t begin, uint64_t end, ThreadPool &pool,
              const Write &write) const;
  void open();
  Bytes readHeader();
  [[noreturn]] void failDamaged(const std::string &reason) const;

  std::string filePath;
  Mapping file;
  Bytes contents;
  /// Copies, so that what was checked stays true whatever becomes of the file.
  schema::Preamble preamble{};
  std::vector<std::byte> ownHeader;
  const schema::Artifact *root = nullptr;
};

} // namespace llmc::runtime
