// Emits the llm ops of each kind of layer, and checks their tensors.

#include "compiler/frontend/families/GraphBuilder.h"

#include "compiler/frontend/formats/Floats.h"
#include "compiler/frontend/formats/StoredFormats.h"
#include "compiler/support/Error.h"

#include <fmt/ranges.h>

using namespace mlir;

namespace llmc::compiler {

/// Buffers that old versions of transformers saved, and all versions compute.
constexpr std::string_view harmlessSuffixes[] = {
    ".rotary_emb.inv_freq", ".attn.bias", ".attn.masked_bias"};

GraphBuilder::GraphBuilder(llm::ModelOp model, Config &config,
                           const Checkpoint *checkpoint,
                           llm::QuantAttr assumedFormat)
    : model(model), builder(model.getLoc(), model.getContext()), config(config),
      checkpoint(checkpoint), assumedFormat(assumedFormat) {
  builder.createBlock(&model.getBody());
}

void GraphBuilder::allowMissingPrefix(std::string_view prefix) {
  if (checkpoint &&
      llvm::none_of(checkpoint->getTensors(), [&](const auto &entry) {
        return entry.first.starts_with(prefix);
      }))
    missingPrefix = prefix;
}

std::string GraphBuilder::spell(Name name, std::string_view suffix) const {
  StringRef pattern = config.isGguf() ? name.gguf : name.huggingFace;
  pattern.consume_front(missingPrefix);
  return fmt::format(fmt::runtime(pattern.str()), layer).append(suffix);
}

bool GraphBuilder::isStored(const std::string &tensor) const {
  return checkpoint && checkpoint->find(tensor);
}

const StoredTensor *GraphBuilder::use(const std::string &tensor,
                                      const std::vector<int64_t> &shape) {
  for (int64_t extent : shape)
    if (extent < 1 || extent > llm::maxExtent)
      fail("tensor {:?} would be {}, and llmc takes extents from 1 to {}",
           tensor, shape, llm::maxExtent);
  if (!checkpoint)
    return nullptr;
  const StoredTensor &stored = checkpoint->get(tensor);
  if (stored.shape != shape)
    fail("tensor {:?} is {}, but the model's settings make it {}. Check that "
         "the weights and the settings come from one model",
         tensor, stored.shape, shape);
  if (shape.size() == 1 && !isFloat(stored.type))
    fail("tensor {:?} is stored as {}, but a vector must be F32, F16 or BF16",
         tensor, stored.type.name);
  used.insert(tensor);
  return &stored;
}

llm::WeightOp GraphBuilder::weight(const std::string &tensor,
                                   const std::vector<int64_t> &storedShape,
                                   int64_t rows, bool transposed) {
  MLIRContext *context = builder.getContext();
  const StoredTensor *stored = use(tensor, storedShape);
  Type type = llm::getVectorType(context, rows);
  if (storedShape.size() == 2)
    type = llm::MatrixType::get(rows, storedShape[transposed ? 0 : 1],
                                stored ? getStoredFormat(context, *stored)
                                       : assumedFormat);
  auto op = llm::WeightOp::create(builder, type, tensor);
  op.setTransposed(transposed);
  return op;
}

int64_t GraphBuilder::getVocabulary(Name embedding) {
  std::optional<int64_t> rows;
  if (config.isGguf())
    if (const auto &shape = checkpoint->get(spell(embedding, ".weight")).shape;
        !shape.empty())
      rows = shape.front();
  return config.getCount({"vocab_size", "vocab_size"}, llm::maxExtent, rows);
}

std::optional<std::vector<float>> GraphBuilder::readOptional(Name name,
                                                             int64_t size) {
  std::string tensor = spell(name, ".weight");
  if (!isStored(tensor))
    return std::nullopt;
  const StoredTensor *stored = use(tensor, {size});
  std::vector<float> values(size);
  widen(stored->type, stored->bytes.data(), values);
  return values;
}

Value GraphBuilder::matrix(Name name, int64_t rows, int64_t columns) {
  return weight(spell(name, ".weight"), {rows, columns}, rows);
}

Value GraphBuilder::embed(Value table, llm::InputKind indices) {
  int64_t width = cast<llm::MatrixType>(table.getType()).getColumns();
  return llm::EmbedOp::create(builder,
                              llm::getRowsType(builder.getContext(), width),
                              table, llm::InputOp::create(builder, indices));
}

Value GraphBuilder::multiply(Value input, Value matrix) {
  int64_t width = cast<llm::MatrixType>(matrix.getType()).getRows();
  return llm::LinearOp::create(
      builder, llm::getRowsType(builder.getContext(), width), input, matrix);
}

Value GraphBuilder::linear(Value input, Name name, int64_t outputs,
                           LinearOptions options) {
  return splitLinear(input, name, 1, outputs, options).front();
}

SmallVector<Value> GraphBuilder::splitLinear(Value input, Name name,
                                             int64_t shares,
                                             int64_t outputsEach,
                                             LinearOptions options) {
  std::string matrixName = spell(name, ".weight");
  std::string biasName = spell(name, ".bias");
  if (config.isGguf())
    options = {.bias = isStored(biasName)};
  int64_t outputs = shares * outputsEach;
  std::vector<int64_t> shape = {outputs, llm::getWidth(input)};
  if (options.transposed)
    std::swap(shape[0], shape[1]);

  SmallVector<Value> results;
  for (int64_t first = 0; first < outputs; first += outputsEach) {
    llm::WeightOp matrix =
        weight(matrixName, shape, outputsEach, options.transposed);
    matrix.setFirstRow(first);
    Value result = multiply(input, matrix);
    if (options.bias) {
      llm::WeightOp bias = weight(biasName, {outputs}, outputsEach);
      bias.setFirstRow(first);
      result = add(result, bias);
    }
    results.push_back(result);
  }
  return results;
}

Value GraphBuilder::norm(llm::NormKind kind, Value input, Name name,
                         int64_t span, float epsilon) {
  auto vector = [&](std::string_view suffix) {
    int64_t width = llm::getWidth(input);
    llm::WeightOp op = weight(spell(name, suffix), {span}, width);
    op.setRepeat(width / span);
    return op;
  };
  Value result =
      llm::NormOp::create(builder, kind, input, span, APFloat(epsilon));
  result = mul(result, vector(".weight"));
  return kind == llm::NormKind::Layer ? add(result, vector(".bias")) : result;
}

Value GraphBuilder::rope(llm::Pairing pairing, Value input, int64_t headSize,
                         ArrayRef<float> frequencies) {
  return llm::RopeOp::create(builder, pairing, input, headSize, frequencies);
}

Value GraphBuilder::attention(Value query, Value key, Value value,
                              int64_t headSize, float scale) {
  return llm::AttentionOp::create(builder, query, key, value, headSize,
                                  APFloat(scale));
}

Value GraphBuilder::activation(llm::Activation function, Value input) {
  return llm::ActivationOp::create(builder, function, input);
}

Value GraphBuilder::add(Value lhs, Value rhs) {
  return llm::AddOp::create(builder, lhs, rhs);
}

Value GraphBuilder::mul(Value lhs, Value rhs) {
  return llm::MulOp::create(builder, lhs, rhs);
}

bool GraphBuilder::isHeadTied(const std::string &head, llm::WeightOp embedding,
                              bool tiedByDefault) {
  Name key = {"tie_word_embeddings"};
  bool tied =
      config.isGguf() ? !isStored(head) : config.getFlag(key, tiedByDefault);
  if (!tied || !isStored(head))
    return tied;
  // transformers 4 ignores a stored head that differs, and 5 prefers it.
  const StoredTensor &table = checkpoint->get(embedding.getName());
  if (!std::ranges::equal(use(head, table.shape)->bytes, table.bytes))
    config.refuse(key,
                  fmt::format("the head is tied and {:?} differs from the "
                              "embedding. Set it to false to use that head",
                              head));
  return true;
}

void GraphBuilder::output(Value input, Name head, Value embedding,
                          bool tiedByDefault) {
  auto table = embedding.getDefiningOp<llm::WeightOp>();
  llm::OutputOp::create(builder,
                        isHeadTied(spell(head, ".weight"), table, tiedByDefault)
                            ? multiply(input, embedding)
                            : linear(input, head, table.getRows()));
}

void GraphBuilder::refuseUnusedTensors() const {
  if (!checkpoint)
    return;
  for (const std::string &name :
       llvm::make_first_range(checkpoint->getTensors()))
    if (!used.contains(name) &&
        llvm::none_of(harmlessSuffixes, [&](std::string_view suffix) {
          return name.ends_with(suffix);
        }))
      fail("tensor {:?} is unused: the model that the settings describe has no "
           "place for it, so its output would be wrong. Check that the weights "
           "and the settings come from one model",
           name);
}

} // namespace llmc::compiler
