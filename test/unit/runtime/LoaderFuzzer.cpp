// Fuzzes the loader. An input is the start of a toy artifact, up to its first
// segment, and its checksums are mended so that the search gets past them.

#include "test/unit/runtime/StandIn.h"
#include "test/unit/runtime/ToyArtifact.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstdlib>
#include <cstring>

namespace llmc::test {
namespace {

using namespace schema;

constexpr size_t firstSegment = 2 * segmentAlignment;

std::string makeSeed(unsigned choice) {
  ToyArtifact toy;
  if (choice & 1)
    toy.addWindow(6);
  if (choice & 2)
    toy.moveToGpu(choice & 4 ? DeviceKind::Cuda : DeviceKind::Hip);
  if (choice & 8)
    toy.split();
  std::string file = toy.serialize();
  file.resize(sizeof(Preamble) +
              reinterpret_cast<Preamble *>(file.data())->headerBytes);
  return file;
}

void mendSegments(std::string &file, const Artifact &header) {
  for (const Segment *segment : *header.segments())
    if (segment->offset() < file.size() &&
        flatbuffers::VectorLength(segment->checksums()) == 1) {
      std::string bytes = file.substr(segment->offset(), segment->size());
      uint64_t checksum = XXH3_64bits(bytes.data(), bytes.size());
      std::memcpy(const_cast<uint8_t *>(segment->checksums()->Data()),
                  &checksum, sizeof checksum);
    }
}

std::string makeFile(std::string file) {
  file.resize(std::max(file.size(), sizeof(Preamble)));
  size_t headerBytes = std::min(file.size(), firstSegment) - sizeof(Preamble);
  file.resize(firstSegment + 3 * segmentAlignment);
  auto *preamble = reinterpret_cast<Preamble *>(file.data());
  preamble->headerBytes = headerBytes;
  preamble->fileBytes = file.size();
  flatbuffers::Verifier verifier(reinterpret_cast<uint8_t *>(preamble + 1),
                                 headerBytes);
  if (VerifyArtifactBuffer(verifier))
    mendSegments(file, *GetArtifact(preamble + 1));
  sealHeader(file);
  return file;
}

void check(llmc_status status) {
  if (status == LLMC_INTERNAL_ERROR)
    std::abort();
}

/// The stand-in runs no kernels, but checks each copy against its buffers.
void takeSteps(llmc_session *session) {
  const std::array<int32_t, 7> tokens{};
  llmc_sequence parent = 0, child = 0;
  const float *logits = nullptr;
  check(llmc_sequence_create(session, &parent));
  check(llmc_append(session, parent, tokens.data(), tokens.size()));
  check(llmc_sequence_fork(session, parent, &child));
  check(llmc_append(session, child, tokens.data(), 1));
  check(llmc_get_logits(session, 0, &logits));
}

void loadAndRun(const std::string &file) {
  // A header may well ask for any amount of random weights.
  llmc_monitor onlySmall = {
      .progress = [](void *, llmc_activity, uint64_t, uint64_t total) {
        return total < 1 << 20;
      }};
  auto [status, session] = load(
      file, {.threads = 1, .context = 16, .sequences = 2, .step_tokens = 4},
      onlySmall);
  check(status);
  // A header with a right checksum is trusted to describe a CPU's code.
  if (session &&
      !std::strstr(llmc_session_get_info(session.get())->options.device, "CPU"))
    takeSteps(session.get());
}

} // namespace
} // namespace llmc::test

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(char *data, size_t size, size_t capacity);

extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size,
                                          size_t capacity, unsigned seed) {
  if (size < sizeof(llmc::schema::Preamble) || seed % 64 == 0)
    return llmc::test::makeSeed(seed / 64).copy(data, capacity);
  // Bytes that move spoil a flatbuffer's offsets, so only a few are changed.
  size_t at = seed % (size - 8) / 4 * 4;
  LLVMFuzzerMutate(data + at, 8, 8);
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  using namespace llmc::test;
  standin::play({.cards = 3});
  loadAndRun(makeFile({data, size}));
  if (!standin::findFaults().empty())
    std::abort();
  return 0;
}
// NOLINTEND(readability-identifier-naming)
