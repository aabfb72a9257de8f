// Opens an artifact, and verifies and loads its segments.

#include "runtime/core/Artifact.h"

#include "runtime/core/Arithmetic.h"
#include "runtime/core/Random.h"
#include "runtime/core/Validate.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstring>

namespace llmc::runtime {
namespace {

constexpr uint64_t pieceBytes = schema::checksumPieceBytes;

uint64_t checksum(Bytes bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

/// Writes the random words of `segment` that lie in `part`, which starts at
/// `offset`. They depend on their place alone, so not on how the work is cut.
void writeFills(const schema::Segment &segment, uint64_t offset,
                std::span<std::byte> part) {
  if (!segment.fills())
    return;
  constexpr uint64_t bothHalves = 0x100000001, size = sizeof(uint64_t);
  for (const schema::Fill *fill : *segment.fills()) {
    uint64_t at = std::max(offset, fill->offset());
    uint64_t end =
        std::min(offset + part.size(), fill->offset() + fill->size());
    if (at >= end)
      continue;
    uint64_t mask = fill->mask() * bothHalves, bits = fill->bits() * bothHalves;
    auto write = [&](uint64_t skipped, uint64_t count) {
      uint64_t words =
          ((randomAt(0, at - skipped) & mask) | bits) >> 8 * skipped;
      std::memcpy(part.data() + (at - offset), &words, count);
      at += count;
    };
    uint64_t skipped = (at - fill->offset()) % size;
    write(skipped, std::min(size - skipped, end - at));
    while (at + size <= end)
      write(0, size);
    write(0, end - at);
  }
}

} // namespace

Artifact::Artifact(std::string path)
    : filePath(std::move(path)), file(Mapping::ofFile(filePath)),
      contents(file.bytes()) {
  open();
}

Artifact::Artifact(Bytes bytes, bool copies)
    : filePath("the file in memory"), contents(bytes) {
  if (copies) {
    file = Mapping::ofZeros(bytes.size(), "a copy of the artifact");
    std::ranges::copy(bytes, file.data());
    contents = file.bytes();
  }
  open();
}

void Artifact::open() {
  Bytes header = readHeader();
  ownHeader.assign(header.begin(), header.end());
  header = ownHeader;
  flatbuffers::Verifier verifier(
      reinterpret_cast<const uint8_t *>(header.data()), header.size());
  if (!schema::VerifyArtifactBuffer(verifier))
    failDamaged("its header is malformed");
  root = schema::GetArtifact(header.data());
  try {
    validate(*root, fileBytes());
  } catch (const Error &error) {
    failDamaged(error.what());
  }
}

Bytes Artifact::readHeader() {
  std::copy_n(contents.data(), std::min(sizeof preamble, fileBytes()),
              reinterpret_cast<std::byte *>(&preamble));
  if (preamble.magic != schema::magic)
    fail(LLMC_BAD_ARTIFACT, filePath,
         " is not an llmc artifact; make one with `llmc compile`");
  if (fileBytes() < sizeof preamble)
    failDamaged("it is cut short within its first bytes");
  if (preamble.version < schema::oldestFormatVersion ||
      preamble.version > schema::formatVersion)
    fail(LLMC_BAD_ARTIFACT, filePath, " has format version ", preamble.version,
         ", and this runtime reads versions ", schema::oldestFormatVersion,
         " to ", schema::formatVersion,
         "; use the runtime of the llmc that compiled it");
  if (fileBytes() != preamble.fileBytes)
    failDamaged(concatenate(
        fileBytes() < preamble.fileBytes ? "it is cut short" : "it is too long",
        ", at ", fileBytes(), " bytes instead of ", preamble.fileBytes));
  if (preamble.headerBytes >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      !isWithin(sizeof preamble, preamble.headerBytes, fileBytes()))
    failDamaged("its header has an impossible size");

  Bytes header = contents.subspan(sizeof preamble, preamble.headerBytes);
  if (checksum(header) != preamble.headerChecksum)
    failDamaged("its header does not match its checksum");
  return header;
}

void Artifact::checkUnchanged() const {
  // The preamble holds the header's checksum, and the header all the others.
  if (file.isResized() ||
      std::memcmp(contents.data(), &preamble, sizeof preamble) != 0)
    fail(LLMC_BAD_ARTIFACT, filePath,
         " was overwritten while in use; open it again, and in future replace "
         "it by a rename, as `mv` does");
}

void Artifact::failDamaged(const std::string &reason) const {
  fail(LLMC_BAD_ARTIFACT, filePath, " is damaged: ", reason,
       "; copy or compile it again");
}

std::vector<const schema::Program *> Artifact::programs() const {
  std::vector<const schema::Program *> found;
  for (const schema::Plan *plan : *root->plans())
    found.insert(found.end(), plan->programs()->begin(),
                 plan->programs()->end());
  return found;
}

const schema::Plan &Artifact::planOf(const schema::Program &program) const {
  return **std::find_if(
      root->plans()->begin(), root->plans()->end(), [&](auto *plan) {
        const auto &programs = *plan->programs();
        return std::count(programs.begin(), programs.end(), &program);
      });
}

template <typename Write>
void Artifact::verify(uint32_t index, uint64_t begin, uint64_t end,
                      ThreadPool &pool, const Write &write) const {
  checkUnchanged();
  const schema::Segment &stored = segment(index);
  Bytes bytes = contents.subspan(stored.offset(), stored.size());
  std::atomic<bool> intact = true;
  pool.run(ceilDivide(end - begin, pieceBytes), [&](uint32_t task, uint32_t) {
    uint64_t offset = begin + task * pieceBytes;
    Bytes piece;
    if (offset < bytes.size()) {
      piece =
          bytes.subspan(offset, std::min(pieceBytes, bytes.size() - offset));
      if (checksum(piece) != stored.checksums()->Get(offset / pieceBytes))
        intact = false;
    }
    write(offset, piece);
  });
  if (!intact)
    failDamaged(concatenate("segment ", index, " does not match its checksum"));
}

Bytes Artifact::read(uint32_t index, ThreadPool &pool) const {
  const schema::Segment &stored = segment(index);
  verify(index, 0, stored.size(), pool, [](uint64_t, Bytes) {});
  return contents.subspan(stored.offset(), stored.size());
}

Bytes Artifact::read(uint32_t index) const {
  ThreadPool caller(1);
  return read(index, caller);
}

LoadedSegment Artifact::load(uint32_t index, ThreadPool &pool,
                             Host &host) const {
  const schema::Segment &stored = segment(index);
  uint64_t size = stored.loaded_size();
  LoadedSegment loaded = {contents.subspan(stored.offset(), stored.size())};
  bool hasFills = size > stored.size();
  if (hasFills) {
    loaded.storage = Mapping::ofZeros(size, "random weights");
    loaded.bytes = loaded.storage.bytes();
  }

  // Between two reports, each thread has some milliseconds of work.
  uint64_t stride = 16 * pieceBytes * pool.size();
  for (uint64_t begin = 0; begin < size; begin += stride) {
    uint64_t end = std::min(begin + stride, size);
    verify(index, begin, end, pool, [&](uint64_t offset, Bytes bytes) {
      if (!hasFills)
        return;
      std::span piece(loaded.storage.data() + offset,
                      std::min(pieceBytes, size - offset));
      std::ranges::copy(bytes, piece.begin());
      writeFills(stored, offset, piece);
    });
    host.advance(end - begin);
  }
  return loaded;
}

void Artifact::unpack(uint32_t index, uint64_t begin, std::span<std::byte> part,
                      ThreadPool &pool) const {
  uint64_t end = begin + part.size();
  verify(index, begin, end, pool, [&](uint64_t offset, Bytes bytes) {
    std::span piece =
        part.subspan(offset - begin, std::min(pieceBytes, end - offset));
    std::ranges::copy(bytes, piece.begin());
    std::ranges::fill(piece.subspan(bytes.size()), std::byte{0});
    writeFills(segment(index), offset, piece);
  });
}

} // namespace llmc::runtime
