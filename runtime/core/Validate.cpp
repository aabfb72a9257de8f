// Checks what the flatbuffer verifier cannot: a header's indices and ranges.

#include "runtime/core/Validate.h"

#include "runtime/core/Arithmetic.h"
#include "runtime/core/ValidateSlots.h"
#include "runtime/schema/Format.h"

namespace llmc::runtime {
namespace {

using namespace schema;

/// The verifier aligns a vector's length, but not items of eight bytes.
void requireAligned(const auto *vector) {
  require(!flatbuffers::VectorLength(vector) ||
              reinterpret_cast<uintptr_t>(vector->Data()) % 8 == 0,
          "a list in its header is misaligned");
}

void validateSegment(const Segment &segment, uint64_t fileBytes) {
  requireAligned(segment.checksums());
  requireAligned(segment.fills());
  require(isWithin(segment.offset(), segment.size(), fileBytes),
          "a segment lies outside the file");
  require(segment.offset() % segmentAlignment == 0, "a segment is misaligned");
  require(flatbuffers::VectorLength(segment.checksums()) ==
              ceilDivide(segment.size(), checksumPieceBytes),
          "a segment has the wrong number of checksums");
  require(segment.loaded_size() >= segment.size(),
          "a segment is larger in the file than in memory");
  if (!segment.fills())
    return;
  for (const Fill *fill : *segment.fills())
    require(fill->offset() >= segment.size() &&
                isWithin(fill->offset(), fill->size(), segment.loaded_size()),
            "random weights lie outside their segment");
}

void validateModel(const Model &model, uint32_t segments) {
  require(model.vocabulary() > 0 && model.token_limit() > 0 &&
              model.vocabulary() <= model.logit_stride() &&
              model.logit_stride() <= INT32_MAX &&
              model.token_limit() <= INT32_MAX,
          "the vocabulary has an impossible size");
  require(model.default_context() > 0 && model.default_sequences() > 0 &&
              model.default_context() <= model.max_context(),
          "the default context is impossible");
  require(model.text_segment() >= -1 &&
              model.text_segment() < int64_t{segments},
          "the text segment is missing");
}

void validateExpression(const Expression &expression, uint32_t index) {
  require(expression.op() <= Operator::MAX, "an operator is unknown");
  if (expression.op() == Operator::Parameter)
    require(expression.lhs() <= static_cast<uint64_t>(Parameter::MAX),
            "a parameter is unknown");
  else if (expression.op() != Operator::Constant)
    require(expression.lhs() < index && expression.rhs() < index,
            "an expression uses a later one");
}

void validateEntry(const Entry &entry, const Program &program) {
  auto requireExpression = [&](uint32_t index) {
    require(index < program.expressions()->size(), "an expression is missing");
  };
  requireExpression(entry.scratch_bytes());
  for (const Launch *launch : *entry.launches()) {
    require(launch->kernel() < program.kernels()->size(),
            "a kernel is missing");
    requireExpression(launch->tasks());
    for (int32_t cost : {launch->bytes(), launch->operations()})
      if (cost >= 0)
        requireExpression(cost);
    for (const Argument *argument : *launch->arguments()) {
      requireExpression(argument->expression());
      require(argument->space() <= Space::MAX, "a memory space is unknown");
    }
    if (const auto *extents = launch->extents()) {
      require(extents->size() == launch->arguments()->size(),
              "a launch has the wrong number of extents");
      for (uint32_t extent : *extents)
        requireExpression(extent);
    }
  }
}

void validatePools(
    const flatbuffers::Vector<flatbuffers::Offset<Pool>> &pools) {
  require(pools.size() <= 2, "there are too many cache pools");
  for (uint32_t index = 0; index < pools.size(); ++index) {
    require(pools[index]->page_tokens() > 0, "a cache page holds no tokens");
    require((pools[index]->window() > 0) == (index == 1),
            "the wrong cache pool has a window");
  }
}

void validateProgram(const Program &program, const schema::Artifact &artifact) {
  requireAligned(program.expressions());
  requireAligned(program.probes());
  const auto &segments = *artifact.segments();
  require(program.weights_segment() < segments.size(),
          "the weights are missing");
  for (const Image *image : *program.images()) {
    require(image->segment() < segments.size(), "an image is missing");
    if (image->kind() == ImageKind::X86)
      for (const Kernel *kernel : *program.kernels())
        require(kernel->offset() < segments[image->segment()]->size(),
                "a kernel starts outside its image");
  }

  validatePools(*program.pools());
  require(program.query_tile() > 0, "a query tile holds no tokens");

  for (uint32_t index = 0; index < program.expressions()->size(); ++index)
    validateExpression(*program.expressions()->Get(index), index);

  const Entry *last = nullptr;
  for (const Entry *entry : *program.entries()) {
    validateEntry(*entry, program);
    last = entry;
  }
  require(last && !last->max_tokens() && !last->max_logit_rows(),
          "no entry takes every step");

  if (program.sampler())
    validateEntry(*program.sampler(), program);
  if (program.probes())
    for (const Probe *probe : *program.probes())
      require(probe->kernel() < program.kernels()->size() &&
                  probe->resource() <= Resource::MAX &&
                  probe->tasks_per_processor() > 0 && probe->work() > 0 &&
                  probe->work() <= UINT32_MAX,
              "a probe is impossible");
}

} // namespace

void validate(const schema::Artifact &artifact, uint64_t fileBytes) {
  for (const Segment *segment : *artifact.segments())
    validateSegment(*segment, fileBytes);
  validateModel(*artifact.model(), artifact.segments()->size());
  require(artifact.plans()->size() > 0, "it has no plan");
  for (const Plan *plan : *artifact.plans()) {
    for (const Program *program : *plan->programs())
      validateProgram(*program, artifact);
    validateSlots(*plan);
  }
}

} // namespace llmc::runtime
