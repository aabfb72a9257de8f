// Builds the graph of a Llama-style decoder.

#include "compiler/frontend/families/Decoder.h"

#include "compiler/frontend/families/Rope.h"
#include "compiler/support/Error.h"

#include <cmath>

using mlir::Value;

namespace llmc::compiler {
namespace {

// clang-format off
namespace tensors {
constexpr Name
  embedding     {"model.embed_tokens",                       "token_embd"},
  attentionNorm {"model.layers.{}.input_layernorm",          "blk.{}.attn_norm"},
  query         {"model.layers.{}.self_attn.q_proj",         "blk.{}.attn_q"},
  key           {"model.layers.{}.self_attn.k_proj",         "blk.{}.attn_k"},
  value         {"model.layers.{}.self_attn.v_proj",         "blk.{}.attn_v"},
  queryNorm     {"model.layers.{}.self_attn.q_norm",         "blk.{}.attn_q_norm"},
  keyNorm       {"model.layers.{}.self_attn.k_norm",         "blk.{}.attn_k_norm"},
  attentionOut  {"model.layers.{}.self_attn.o_proj",         "blk.{}.attn_output"},
  mlpNorm       {"model.layers.{}.post_attention_layernorm", "blk.{}.ffn_norm"},
  gate          {"model.layers.{}.mlp.gate_proj",            "blk.{}.ffn_gate"},
  up            {"model.layers.{}.mlp.up_proj",              "blk.{}.ffn_up"},
  down          {"model.layers.{}.mlp.down_proj",            "blk.{}.ffn_down"},
  finalNorm     {"model.norm",                               "output_norm"},
  head          {"lm_head",                                  "output"},
  ropeDivisors  {"",                                         "rope_freqs"};
} // namespace tensors

namespace keys {
constexpr Name
  context    {"max_position_embeddings", "context_length"},
  layers     {"num_hidden_layers",       "block_count"},
  width      {"hidden_size",             "embedding_length"},
  mlpWidth   {"intermediate_size",       "feed_forward_length"},
  heads      {"num_attention_heads",     "attention.head_count"},
  keyHeads   {"num_key_value_heads",     "attention.head_count_kv"},
  headSize   {"head_dim",                "attention.key_length"},
  valueSize  {"",                        "attention.value_length"},
  epsilon    {"rms_norm_eps",            "attention.layer_norm_rms_epsilon"},
  activation {"hidden_act",              ""};
} // namespace keys
// clang-format on

class Decoder {
public:
  Decoder(Config &config, GraphBuilder &graph, const DecoderOptions &options)
      : config(config), graph(graph), options(options) {
    if (heads % keyHeads != 0)
      config.refuse(keys::keyHeads,
                    fmt::format("it must divide the {} query heads", heads));
    config.require(keys::valueSize, headSize);
    requireFullAttention(config, context, options.enablesWindow);
  }

  void build() {
    graph.setContextLength(context);
    graph.allowMissingPrefix("model.");
    Value table = graph.matrix(tensors::embedding,
                               graph.getVocabulary(tensors::embedding), width);
    Value x = graph.embed(table, llm::InputKind::Tokens);
    for (int64_t layer = 0; layer < layers; ++layer) {
      graph.setLayer(layer);
      x = graph.add(x, attention(norm(x, tensors::attentionNorm, width)));
      x = graph.add(x, mlp(norm(x, tensors::mlpNorm, width)));
    }
    graph.output(norm(x, tensors::finalNorm, width), tensors::head, table,
                 /*tiedByDefault=*/false);
  }

private:
  Value norm(Value x, Name name, int64_t span) {
    return graph.norm(llm::NormKind::Rms, x, name, span, epsilon);
  }

  Value rotate(Value x, Name headNorm) {
    if (options.queryKeyNorm)
      x = norm(x, headNorm, headSize);
    return graph.rope(options.pairing, x, headSize, frequencies);
  }

  Value attention(Value x) {
    LinearOptions biased{.bias = options.queryKeyValueBias};
    Value query = graph.linear(x, tensors::query, heads * headSize, biased);
    Value key = graph.linear(x, tensors::key, keyHeads * headSize, biased);
    Value value = graph.linear(x, tensors::value, keyHeads * headSize, biased);
    query = rotate(query, tensors::queryNorm);
    key = rotate(key, tensors::keyNorm);
    x = graph.attention(query, key, value, headSize, 1 / std::sqrt(headSize));
    return graph.linear(x, tensors::attentionOut, width,
                        {.bias = options.attentionOutputBias});
  }

  Value mlp(Value x) {
    LinearOptions biased{.bias = options.mlpBias};
    Value gate = graph.linear(x, tensors::gate, mlpWidth, biased);
    Value up = graph.linear(x, tensors::up, mlpWidth, biased);
    x = graph.mul(graph.activation(activation, gate), up);
    return graph.linear(x, tensors::down, width, biased);
  }

  int64_t readHeadSize() {
    if (config.find(keys::headSize) ||
        (options.defaultHeadSize && !config.isGguf()))
      return config.getCount(keys::headSize, llm::maxHeadSize,
                             options.defaultHeadSize);
    return divideIntoHeads(config, keys::heads, width);
  }

  /// A GGUF file states Llama 3's scaling as a divisor for each frequency.
  std::vector<float> readFrequencies() {
    std::vector<float> result = getRopeFrequencies(config, headSize, context);
    if (auto divisors =
            graph.readOptional(tensors::ropeDivisors, std::ssize(result)))
      for (auto [frequency, divisor] : llvm::zip(result, *divisors)) {
        if (!std::isnormal(divisor))
          fail("tensor \"rope_freqs.weight\" holds the divisor {}", divisor);
        frequency /= divisor;
      }
    return result;
  }

  Config &config;
  GraphBuilder &graph;
  const DecoderOptions &options;

  int64_t context =
      config.getCount(keys::context, INT32_MAX, options.defaultContext);
  int64_t layers = config.getCount(keys::layers, maxLayers);
  int64_t width = config.getCount(keys::width, llm::maxExtent);
  int64_t mlpWidth = config.getCount(keys::mlpWidth, llm::maxExtent);
  int64_t heads = config.getCount(keys::heads, llm::maxExtent);
  int64_t keyHeads = config.getCount(keys::keyHeads, heads, heads);
  int64_t headSize = readHeadSize();
  float epsilon = config.getNumber(keys::epsilon, 1e-6);
  llm::Activation activation = getActivation(config, keys::activation, "silu");
  std::vector<float> frequencies = readFrequencies();
};

} // namespace

void buildDecoder(Config &config, GraphBuilder &graph,
                  const DecoderOptions &options) {
  Decoder(config, graph, options).build();
}

} // namespace llmc::compiler
