// `llmc inspect`: describes an artifact, and extracts its kernels' binaries.

#include "tools/commands/Files.h"
#include "tools/commands/Json.h"
#include "tools/commands/Model.h"
#include "tools/commands/Path.h"

#include <algorithm>

namespace llmc::tools {
namespace {

std::span<const llmc_program_info> programsOf(const llmc_artifact_info &info) {
  return {info.programs, info.program_count};
}

std::span<const llmc_image_info> imagesOf(const llmc_program_info &program) {
  return {program.images, program.image_count};
}

std::span<const llmc_plan_info> plansOf(const llmc_artifact_info &info) {
  return {info.plans, info.plan_count};
}

Tokens stopsOf(const llmc_artifact_info &info) {
  return {info.stop_tokens, info.stop_tokens + info.stop_token_count};
}

/// A checkpoint chose the name, and must not get to command the terminal.
std::string withoutControls(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char byte) { return std::iscntrl(byte); }, '?');
  return text;
}

void printText(const llmc_program_info &program) {
  fmt::print("  weights   {}\n", formatSize(program.weight_bytes));
  fmt::print("  cache     {} a token\n",
             formatSize(program.cache_bytes_per_token));
  fmt::print("  kernels   {}, with {} launches to decode a token\n",
             program.kernel_count, program.decode_launches);
  for (const llmc_image_info &image : imagesOf(program))
    fmt::print("  {:<10}{}{}\n", image.kind, formatSize(image.bytes),
               image.min_driver
                   ? fmt::format(", for driver API {} and up", image.min_driver)
                   : "");
}

void printText(const llmc_artifact_info &info) {
  fmt::print("model       {}\n", withoutControls(info.name));
  fmt::print("formats     {}{}\n", info.summary,
             info.random_weights ? " (random)" : "");
  fmt::print("file        {}, by {}\n", formatSize(info.file_bytes),
             info.producer);
  fmt::print("vocabulary  {}, {} tokenizer, stop tokens [{}]\n",
             info.vocabulary, info.has_text ? "with a" : "with no",
             fmt::join(stopsOf(info), ", "));
  fmt::print("context     {} by default, {} at most\n", info.default_context,
             info.max_context);
  if (info.window)
    fmt::print("window      {} tokens, in the layers that slide\n",
               info.window);
  if (info.long_rope_after)
    fmt::print("longrope    beyond {} tokens\n", info.long_rope_after);
  const llmc_sampling &sampling = info.sampling;
  fmt::print("sampling    temperature {}, top-k {}, top-p {}, min-p {}, "
             "repetition penalty {}\n",
             sampling.temperature, sampling.top_k, sampling.top_p,
             sampling.min_p, sampling.repetition_penalty);
  for (const llmc_plan_info &plan : plansOf(info)) {
    bool isSplit = plan.slot_count > 1;
    if (isSplit)
      fmt::print("\nsplit       over {} devices: {}\n", plan.slot_count,
                 withoutControls(plan.summary));
    for (size_t index = 0; index < plan.program_count; ++index) {
      const llmc_program_info &program =
          info.programs[plan.first_program + index];
      fmt::print("\n{}{}\n", program.target,
                 isSplit ? fmt::format(", slot {}", plan.program_slots[index])
                         : "");
      printText(program);
    }
  }
}

Json toJson(const llmc_program_info &program) {
  Json images = Json::array();
  for (const llmc_image_info &image : imagesOf(program))
    images.push_back({{"kind", image.kind},
                      {"bytes", image.bytes},
                      {"min_driver", image.min_driver}});
  return {{"target", program.target},
          {"weight_bytes", program.weight_bytes},
          {"cache_bytes_per_token", program.cache_bytes_per_token},
          {"kernels", program.kernel_count},
          {"decode_launches", program.decode_launches},
          {"images", images}};
}

Json toJson(const llmc_artifact_info &info) {
  Json programs = Json::array();
  for (const llmc_program_info &program : programsOf(info))
    programs.push_back(toJson(program));
  Json plans = Json::array();
  for (const llmc_plan_info &plan : plansOf(info)) {
    for (size_t index = 0; index < plan.program_count; ++index) {
      Json &program = programs[plan.first_program + index];
      program["plan"] = plans.size();
      program["slot"] = plan.program_slots[index];
    }
    plans.push_back({{"slots", plan.slot_count}, {"summary", plan.summary}});
  }
  return {{"name", info.name},
          {"summary", info.summary},
          {"producer", info.producer},
          {"file_bytes", info.file_bytes},
          {"random_weights", info.random_weights},
          {"vocabulary", info.vocabulary},
          {"tokenizer", info.has_text},
          {"stop_tokens", stopsOf(info)},
          {"default_context", info.default_context},
          {"max_context", info.max_context},
          {"window", info.window},
          {"long_rope_after", info.long_rope_after},
          {"default_sequences", info.default_sequences},
          {"sampling",
           {{"temperature", info.sampling.temperature},
            {"top_k", info.sampling.top_k},
            {"top_p", info.sampling.top_p},
            {"min_p", info.sampling.min_p},
            {"repetition_penalty", info.sampling.repetition_penalty}}},
          {"plans", plans},
          {"programs", programs}};
}

void writeImage(const std::filesystem::path &path, std::string_view image) {
  // The user chose only the folder, so nothing outside it may change.
  if (std::filesystem::is_symlink(path))
    failCommand("cannot write {}: it is a link; remove it, or write elsewhere",
                path.string());
  // ELF's magic, the comment that opens PTX, or raw code's first instructions.
  OutputFile output(path, image.substr(0, 4), "an image like this one");
  output.write(0, std::as_bytes(std::span(image)));
  output.commit();
}

void extract(const Artifact &artifact, const InspectOptions &options) {
  std::filesystem::path folder = toPath(options.extractTo);
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error)
    failCommand("cannot make the folder {}: {}", options.extractTo,
                error.message());

  std::span programs = programsOf(artifact.info());
  for (size_t program = 0; program < programs.size(); ++program)
    for (size_t image = 0; image < programs[program].image_count; ++image) {
      const void *data = nullptr;
      size_t size = 0;
      check(llmc_artifact_get_image(artifact.get(), program, image, &data,
                                    &size));
      std::string_view kind = programs[program].images[image].kind;
      // The zero byte after PTX is for the driver, and would upset an editor.
      if (kind == "ptx" && size > 0)
        --size;
      std::filesystem::path name =
          fmt::format("{}.{}", programs[program].target, kind);
      writeImage(folder / name.filename(),
                 {static_cast<const char *>(data), size});
    }
}

} // namespace

void inspect(const InspectOptions &options) {
  Artifact artifact(options.file);
  if (!options.extractTo.empty())
    extract(artifact, options);
  if (options.json)
    printJson(toJson(artifact.info()));
  else
    printText(artifact.info());
}

} // namespace llmc::tools
