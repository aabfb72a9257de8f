// Describes an artifact in the structures of the C API.

#include "runtime/core/ArtifactInfo.h"

#include "runtime/core/Slots.h"

namespace llmc::runtime {
namespace {

const char *nameOf(schema::ImageKind kind) {
  switch (kind) {
  case schema::ImageKind::X86:
    return "x86";
  case schema::ImageKind::Cubin:
    return "cubin";
  case schema::ImageKind::Ptx:
    return "ptx";
  case schema::ImageKind::Hsaco:
    return "hsaco";
  }
  return "unknown";
}

llmc_sampling describeSampling(const schema::Sampling *stored) {
  schema::SamplingT sampling;
  if (stored)
    stored->UnPackTo(&sampling);
  return {.repetition_penalty = sampling.repetition_penalty,
          .temperature = sampling.temperature,
          .top_k = sampling.top_k,
          .top_p = sampling.top_p,
          .min_p = sampling.min_p};
}

uint64_t cacheBytesPerToken(const schema::Program &program) {
  uint64_t bytes = 0;
  for (const schema::Pool *pool : *program.pools())
    bytes += pool->page_bytes() / pool->page_tokens();
  return bytes;
}

} // namespace

ArtifactInfo::ArtifactInfo(const Artifact &artifact) {
  uint32_t window = 0;
  for (const schema::Program *program : artifact.programs()) {
    for (const schema::Pool *pool : *program->pools())
      window = std::max(window, pool->window());
    std::vector<llmc_image_info> &own = images.emplace_back();
    for (const schema::Image *image : *program->images())
      own.push_back({.kind = nameOf(image->kind()),
                     .bytes = artifact.segment(image->segment()).size(),
                     .min_driver = image->min_driver()});
    programs.push_back(
        {.target = program->target()->c_str(),
         .weight_bytes = artifact.weightBytes(*program),
         .cache_bytes_per_token = cacheBytesPerToken(*program),
         .kernel_count = program->kernels()->size(),
         // Every entry takes one token, so such a step runs the first.
         .decode_launches = program->entries()->Get(0)->launches()->size(),
         .images = own.data(),
         .image_count = own.size()});
    programSlots.push_back(program->slot());
  }
  size_t first = 0;
  for (const schema::Plan *plan : *artifact.header().plans()) {
    plans.push_back({.summary = flatbuffers::GetCstring(plan->summary()),
                     .slot_count = countSlots(*plan),
                     .first_program = first,
                     .program_count = plan->programs()->size(),
                     .program_slots = programSlots.data() + first});
    first += plan->programs()->size();
  }

  const schema::Model &model = artifact.model();
  const auto *stops = model.stop_tokens();
  info = {.name = model.name()->c_str(),
          .summary = flatbuffers::GetCstring(model.summary()),
          .producer = artifact.header().producer()->c_str(),
          .file_bytes = artifact.fileBytes(),
          .vocabulary = model.vocabulary(),
          .max_context = model.max_context(),
          .default_context = model.default_context(),
          .default_sequences = model.default_sequences(),
          .random_weights = model.random_weights(),
          .has_text = model.text_segment() >= 0,
          .stop_tokens = stops ? stops->data() : nullptr,
          .stop_token_count = flatbuffers::VectorLength(stops),
          .sampling = describeSampling(model.sampling()),
          .programs = programs.data(),
          .program_count = programs.size(),
          .window = window,
          .long_rope_after = model.long_rope_after(),
          .plans = plans.data(),
          .plan_count = plans.size()};
}

} // namespace llmc::runtime
