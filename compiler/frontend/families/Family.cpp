// The table of families.

#include "compiler/frontend/families/Family.h"

#include "compiler/support/Error.h"

#include <fmt/ranges.h>

namespace llmc::compiler {

constexpr Family families[] = {
    {"gpt2", {"GPT2LMHeadModel", "GPT2Model"}, buildGpt2},
    {"llama", {"LlamaForCausalLM", "LlamaModel"}, buildLlama},
    {"qwen2", {"Qwen2ForCausalLM", "Qwen2Model"}, buildQwen2},
    {"qwen3", {"Qwen3ForCausalLM", "Qwen3Model"}, buildQwen3}};

const Family &findFamily(const std::string &name, std::string_view source) {
  std::vector<std::string_view> names;
  for (const Family &family : families) {
    if (family.name == name)
      return family;
    names.push_back(family.name);
  }
  fail("{}: the architecture {:?} is not supported. llmc compiles {}", source,
       name, fmt::join(names, ", "));
}

llm::Activation getActivation(Config &config, Name key, std::string fallback) {
  static const std::map<std::string, llm::Activation> functions = {
      {"gelu", llm::Activation::Gelu},
      {"gelu_fast", llm::Activation::GeluTanh},
      {"gelu_new", llm::Activation::GeluTanh},
      {"gelu_pytorch_tanh", llm::Activation::GeluTanh},
      {"relu", llm::Activation::Relu},
      {"silu", llm::Activation::Silu},
      {"swish", llm::Activation::Silu}};
  auto function = functions.find(config.getString(key, std::move(fallback)));
  if (function == functions.end())
    config.refuse(
        key, fmt::format("llmc implements only {}",
                         fmt::join(llvm::make_first_range(functions), ", ")));
  return function->second;
}

int64_t divideIntoHeads(Config &config, Name headsKey, int64_t width) {
  int64_t heads = config.getCount(headsKey, llm::maxExtent);
  if (width % heads != 0 || width / heads > llm::maxHeadSize)
    config.refuse(headsKey,
                  fmt::format("it must divide the width of {} into heads of "
                              "up to {}",
                              width, llm::maxHeadSize));
  return width / heads;
}

void requireFullAttention(Config &config, int64_t context,
                          std::optional<bool> enablesWindow) {
  Name windowKey = {"sliding_window"};
  Name chunkKey = {"attention_chunk_size"};
  bool slides = enablesWindow.value_or(config.find(windowKey) != nullptr);
  if (const nlohmann::json *types = config.find({"layer_types"})) {
    slides = llvm::count(*types, "sliding_attention") != 0;
    for (const nlohmann::json &type : *types)
      if (type != "full_attention" && type != "sliding_attention")
        config.refuse({"layer_types"}, "llmc implements only full_attention");
  } else if (config.getCount(chunkKey, INT32_MAX, context) < context) {
    config.refuse(chunkKey, "llmc does not implement chunked attention");
  }
  if (slides && config.getCount(windowKey, INT32_MAX, 0) < context)
    config.refuse(windowKey,
                  fmt::format("llmc does not implement sliding-window "
                              "attention, so a window that a layer uses must "
                              "span the context of {}",
                              context));
}

} // namespace llmc::compiler
