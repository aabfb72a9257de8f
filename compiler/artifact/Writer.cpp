// Lays out the segments, writes them on every core, and adds the header last.

#include "compiler/artifact/Writer.h"

#include "compiler/artifact/LargePages.h"
#include "compiler/artifact/Packer.h"
#include "compiler/artifact/RandomWeights.h"
#include "compiler/layout/ValueLayout.h"
#include "compiler/support/Parallel.h"
#include "runtime/schema/Format.h"

#include <llvm/ADT/StringExtras.h>
#include <xxhash.h>

using namespace mlir;
using namespace llmc;
using namespace llmc::compiler;

namespace {

class Writer {
public:
  explicit Writer(Weights *weights) : weights(weights) {}

  /// Returns the number of its segment.
  uint32_t addBytes(ArrayRef<uint8_t> bytes);
  /// Gives the header's programs for `target` their images and weights.
  void addSegments(const CompiledTarget &target);

  uint64_t write(OutputFile &file);

  schema::ArtifactT header;

private:
  /// Gives some bytes of a segment, counted from `offset`.
  struct Job {
    uint32_t segment;
    uint64_t offset;
    std::function<void(ByteSink)> run;
  };

  uint32_t addSegment(uint64_t size);
  uint32_t addWeights(ModuleOp plan, uint32_t slot);
  void addJobs(uint32_t segment, plan::BufferOp buffer);
  void computeChecksums(const OutputFile &file);
  flatbuffers::DetachedBuffer serialize() const;

  Weights *weights;
  std::vector<Job> jobs;
  std::vector<std::pair<SmallVector<plan::BufferOp>, uint32_t>> weightSegments;
};

} // namespace

uint32_t Writer::addSegment(uint64_t size) {
  auto &segment =
      header.segments.emplace_back(std::make_unique<schema::SegmentT>());
  segment->size = segment->loaded_size = size;
  segment->checksums.resize(ceilDivide(size, schema::checksumPieceBytes));
  return header.segments.size() - 1;
}

uint32_t Writer::addBytes(ArrayRef<uint8_t> bytes) {
  uint32_t segment = addSegment(bytes.size());
  jobs.push_back({segment, 0, [=](ByteSink sink) { sink(0, bytes); }});
  return segment;
}

void Writer::addJobs(uint32_t segment, plan::BufferOp buffer) {
  auto add = [&](std::function<void(ByteSink)> run, uint64_t offset = 0) {
    jobs.push_back({segment, *buffer.getOffset() + offset, std::move(run)});
  };
  if (auto constant = buffer.getContents().getDefiningOp<llm::ConstantOp>())
    return add([=](ByteSink sink) { packConstant(constant, sink); });
  auto weight = buffer.getContents().getDefiningOp<llm::WeightOp>();
  if (!weights)
    return describeRandomWeights(buffer, header.segments[segment]->fills);
  auto type = dyn_cast<llm::MatrixType>(weight.getType());
  if (!type)
    return add([=, stored = weights->readVector(weight)](ByteSink sink) {
      packVector(weight, stored, sink);
    });

  constexpr int64_t jobBytes = 1 << 20;
  WeightLayout layout(type);
  int64_t step =
      roundUp(ceilDivide(jobBytes, layout.getTileBytes()), layout.streams);
  for (int64_t expert = 0; expert < type.getMatrices(); ++expert) {
    std::shared_ptr<MatrixReader> reader = weights->openMatrix(weight, expert);
    for (int64_t first = 0; first < layout.tiles; first += step)
      add(
          [=, end = std::min(first + step, layout.tiles)](ByteSink sink) {
            packTiles(weight, expert, *reader, first, end, sink);
          },
          expert * layout.bytes);
  }
}

static bool holdSameBytes(plan::BufferOp a, plan::BufferOp b) {
  return a.getOffset() == b.getOffset() &&
         OperationEquivalence::isEquivalentTo(
             a.getContents().getDefiningOp(), b.getContents().getDefiningOp(),
             OperationEquivalence::IgnoreLocations);
}

uint32_t Writer::addWeights(ModuleOp plan, uint32_t slot) {
  auto buffers = llvm::filter_to_vector(
      plan.getOps<plan::BufferOp>(),
      [&](plan::BufferOp buffer) { return buffer.getSlot() == slot; });
  for (const auto &[others, segment] : weightSegments)
    if (llvm::equal(buffers, others, holdSameBytes))
      return segment;

  uint64_t stored = 0, loaded = 0;
  for (plan::BufferOp buffer : buffers) {
    loaded = std::max(loaded, buffer.getEnd());
    if (weights || buffer.getContents().getDefiningOp<llm::ConstantOp>())
      stored = std::max(stored, buffer.getEnd());
  }
  uint32_t segment = addSegment(stored);
  header.segments[segment]->loaded_size = loaded;
  for (plan::BufferOp buffer : buffers)
    addJobs(segment, buffer);
  weightSegments.emplace_back(std::move(buffers), segment);
  return segment;
}

void Writer::addSegments(const CompiledTarget &target) {
  std::vector<schema::ImageT> images;
  images.reserve(target.binary.images.size());
  for (const Image &image : target.binary.images)
    images.push_back(
        {.kind = image.kind,
         .segment = addBytes(llvm::arrayRefFromStringRef(image.bytes)),
         .min_driver = image.minDriver});
  for (auto &plan : header.plans)
    for (auto &program : plan->programs) {
      if (program->target != target.target->description.name)
        continue;
      for (const schema::ImageT &image : images)
        program->images.push_back(std::make_unique<schema::ImageT>(image));
      program->weights_segment = addWeights(*target.plan, program->slot);
    }
}

void Writer::computeChecksums(const OutputFile &file) {
  for (auto &segment : header.segments)
    forEachInParallel(segment->checksums.size(), [&](size_t piece) {
      uint64_t start = piece * schema::checksumPieceBytes;
      SmallVector<uint8_t, 0> bytes;
      bytes.resize_for_overwrite(
          std::min(schema::checksumPieceBytes, segment->size - start));
      file.read(segment->offset + start, bytes);
      segment->checksums[piece] = XXH3_64bits(bytes.data(), bytes.size());
    });
}

flatbuffers::DetachedBuffer Writer::serialize() const {
  flatbuffers::FlatBufferBuilder builder;
  // The size must not depend on the offsets, which depend on the size.
  builder.ForceDefaults(true);
  builder.Finish(schema::Artifact::Pack(builder, &header));
  return builder.Release();
}

uint64_t Writer::write(OutputFile &file) {
  uint64_t size = sizeof(schema::Preamble) + serialize().size();
  for (auto &segment : header.segments) {
    segment->offset = roundUp(size, schema::segmentAlignment);
    size = segment->offset + segment->size;
  }
  // What no job writes is padding, and reads as zeros.
  file.reserve(size);
  LargePages pages(file, size);
  forEachInParallel(jobs.size(), [&](size_t index) {
    if (weights && index % 32 == 0)
      weights->releaseMemory();
    const Job &job = jobs[index];
    job.run([&](uint64_t offset, ArrayRef<uint8_t> bytes) {
      pages.write(header.segments[job.segment]->offset + job.offset + offset,
                  bytes);
    });
  });
  computeChecksums(file);

  flatbuffers::DetachedBuffer bytes = serialize();
  schema::Preamble preamble = {schema::magic, schema::formatVersion,
                               static_cast<uint32_t>(bytes.size()),
                               XXH3_64bits(bytes.data(), bytes.size()), size};
  file.write(sizeof(preamble), {bytes.data(), bytes.size()});
  file.write(0,
             {reinterpret_cast<const uint8_t *>(&preamble), sizeof(preamble)});
  return size;
}

uint64_t compiler::writeArtifact(OutputFile &file,
                                 std::unique_ptr<schema::ModelT> model,
                                 ArrayRef<CompiledTarget> targets,
                                 const Split &split, Weights *weights,
                                 ArrayRef<uint8_t> text) {
  Writer writer(weights);
  if (!text.empty())
    model->text_segment = writer.addBytes(text);
  writer.header.producer = "llmc " LLMC_VERSION;
  writer.header.model = std::move(model);

  writer.header.plans = translatePlans(targets, split);
  for (const CompiledTarget &target : targets)
    writer.addSegments(target);
  return writer.write(file);
}
