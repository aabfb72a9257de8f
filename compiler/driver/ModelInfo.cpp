// Reads a model's sizes and formats off its graph.

#include "compiler/driver/ModelInfo.h"

#include "compiler/layout/ValueLayout.h"
#include "compiler/support/Error.h"

#include <llvm/ADT/StringExtras.h>

using namespace mlir;
using namespace llmc;

std::string compiler::nameCacheFormats(llm::ModelOp graph) {
  SetVector<StringRef> formats;
  graph.walk([&](llm::AttentionOp attention) {
    formats.insert(stringifyCacheFormat(attention.getCache()));
  });
  return llvm::join(formats, " and ");
}

/// Such as "si4 and si8 weights, int8 activations, f16 cache".
static std::string summarize(llm::ModelOp graph, bool floatActivations) {
  SetVector<Type> codes;
  graph.walk([&](llm::LinearOp linear) {
    codes.insert(linear.getWeight().getType().getFormat().getCode());
  });
  bool usesIntegers =
      !floatActivations && llvm::any_of(codes, llvm::IsaPred<IntegerType>);
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::interleave(codes, stream, " and ");
  stream << (codes.empty() ? "no" : "") << " weights, "
         << (usesIntegers ? "int8" : "float") << " activations";
  if (std::string cache = compiler::nameCacheFormats(graph); !cache.empty())
    stream << ", " << cache << " cache";
  return text;
}

std::unique_ptr<schema::ModelT>
compiler::describeModel(const ImportedModel &model,
                        const CompileOptions &options) {
  llm::ModelOp graph = *ModuleOp(*model.module).getOps<llm::ModelOp>().begin();
  auto info = std::make_unique<schema::ModelT>();
  info->name = graph.getName();
  info->summary = summarize(graph, options.floatActivations);
  info->random_weights = !model.weights;

  info->vocabulary =
      llm::getWidth(graph.getBody().front().getTerminator()->getOperand(0));
  info->logit_stride = padToBlocks(info->vocabulary);
  SmallVector<int64_t> tableRows;
  for (auto embed : graph.getOps<llm::EmbedOp>())
    if (embed.getIndices().getDefiningOp<llm::InputOp>().getKind() ==
        llm::InputKind::Tokens)
      tableRows.push_back(embed.getTable().getType().getRows());
  info->token_limit =
      tableRows.empty() ? info->vocabulary : *llvm::min_element(tableRows);

  auto ropes = graph.getOps<llm::RopeOp>();
  info->max_context = std::min<uint64_t>(graph.getContextLength(), INT32_MAX);
  if (options.context > info->max_context)
    fail("--context {} is beyond the {} tokens that {} was trained for{}",
         options.context, info->max_context, info->name,
         ropes.empty() ? ""
                       : ". Ask for no more, or stretch its positions with "
                         "--rope-scale, which costs accuracy unless the model "
                         "was tuned for it");
  for (llm::RopeOp rope : ropes)
    if (std::optional<uint64_t> after = rope.getLongAfter())
      info->long_rope_after = std::min<uint64_t>(*after, INT32_MAX);
  info->default_context = options.context
                              ? options.context
                              : std::min(usualContext, info->max_context);
  info->default_sequences = options.sequences;

  for (int32_t token : model.text.stopTokens)
    if (std::cmp_less(token, info->vocabulary))
      info->stop_tokens.push_back(token);
  info->sampling = std::make_unique<schema::SamplingT>(model.text.sampling);
  return info;
}
