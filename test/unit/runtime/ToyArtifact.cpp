// A hand-built artifact whose "logits" list the tokens in a sequence's cache.

#include "test/unit/runtime/ToyArtifact.h"

#include "runtime/core/Arithmetic.h"

#include <gtest/gtest.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <sys/mman.h>
#include <unistd.h>

#include <cfloat>
#include <cmath>

namespace llmc::test {
namespace {

using namespace schema;

constexpr uint32_t logitStride = 64;

/// Both kernels take these, in the order of `argumentSpaces`, and two numbers.
struct Arguments {
  int32_t *cache;
  float *logits;
  const int32_t *tokens, *positions, *slots, *pageLists, *pageTable, *tiles,
      *logitRows;
  int32_t *windowCache;
  const int32_t *windowSlots, *windowPageTable, *ropeVariants;
  int64_t window, hasFullPool;
};
constexpr std::array argumentSpaces = {
    Space::Cache,       Space::Logits,      Space::Tokens,
    Space::Positions,   Space::Slots,       Space::PageLists,
    Space::PageTable,   Space::QueryTiles,  Space::LogitRows,
    Space::WindowCache, Space::WindowSlots, Space::WindowPageTable,
    Space::RopeVariants};
enum : uint8_t { WindowExpression = 1, FullPoolExpression };
constexpr int32_t variantBit = 1 << 8;

void storeTile(const Arguments *step, void *, uint64_t tile) {
  int32_t first = step->tiles[2 * tile];
  int32_t count = step->tiles[2 * tile + 1];
  EXPECT_LE(count, int32_t{ToyArtifact::queryTile});
  for (int32_t token = first; token < first + count; ++token) {
    EXPECT_EQ(step->pageLists[token], step->pageLists[first]);
    int32_t item = step->tokens[token] + step->ropeVariants[token] * variantBit;
    if (step->hasFullPool)
      step->cache[step->slots[token]] = item;
    if (step->window)
      step->windowCache[step->windowSlots[token]] = item;
    ++ToyArtifact::computed;
  }
}

/// Writes the tokens where the logits would be.
void copyTile(const Arguments *step, void *, uint64_t tile) {
  int32_t first = step->tiles[2 * tile];
  std::copy_n(step->tokens + first, step->tiles[2 * tile + 1],
              reinterpret_cast<int32_t *>(step->logits) + first);
}

float toLogit(int32_t token) {
  volatile float tiny = FLT_TRUE_MIN;
  if (token == ToyArtifact::denormal)
    return tiny + tiny;
  return token >= ToyArtifact::poison ? NAN : static_cast<float>(token);
}

void listHistory(const Arguments *step, void *local, uint64_t row) {
  EXPECT_EQ(reinterpret_cast<uintptr_t>(local) % 64, 0U);
  constexpr int32_t page = ToyArtifact::pageTokens;
  int32_t token = step->logitRows[row];
  int32_t position = step->positions[token];
  int32_t variant = step->ropeVariants[token];
  auto read = [&](const int32_t *cache, const int32_t *table, int32_t at) {
    int32_t slot = table[step->pageLists[token] + at / page] * page + at % page;
    return toLogit(cache[slot] ^ (variant * variantBit));
  };
  // Goes by way of `local`, so that two threads with one buffer would clash.
  auto *logits = static_cast<float *>(local);
  std::fill_n(logits, ToyArtifact::vocabulary, -1.0F);
  for (int32_t at = 0; at <= position; ++at)
    if (position - at < step->window)
      logits[at] = read(step->windowCache, step->windowPageTable, at);
    else
      logits[at] =
          step->hasFullPool ? read(step->cache, step->pageTable, at) : -2.0F;
  logits[ToyArtifact::vocabulary - 1] = variant;
  std::copy_n(logits, ToyArtifact::vocabulary,
              step->logits + row * logitStride);
}

/// `movabs rax, function; jmp rax`
std::string jumpTo(void (*function)(const Arguments *, void *, uint64_t)) {
  return "\x48\xb8" +
         std::string(reinterpret_cast<char *>(&function), sizeof function) +
         "\xff\xe0";
}

template <typename Table>
Table &add(std::vector<std::unique_ptr<Table>> &tables) {
  return *tables.emplace_back(std::make_unique<Table>());
}

void buildProgram(ProgramT &program, std::string &code) {
  program.weights_segment = ToyArtifact::WeightsSegment;
  program.query_tile = ToyArtifact::queryTile;
  add(program.images).segment = ToyArtifact::CodeSegment;
  PoolT &pool = add(program.pools);
  pool.page_tokens = ToyArtifact::pageTokens;
  pool.page_bytes = pool.page_tokens * sizeof(int32_t);
  program.expressions = {{0, 0, Operator::Constant},
                         {0, 0, Operator::Constant},
                         {1, 0, Operator::Constant}};

  EntryT &entry = add(program.entries);
  auto addKernel = [&](const char *name, auto function, Parameter tasks) {
    LaunchT &launch = add(entry.launches);
    launch.kernel = program.kernels.size();
    launch.tasks = program.expressions.size();
    program.expressions.emplace_back(static_cast<uint64_t>(tasks), 0,
                                     Operator::Parameter);
    for (Space space : argumentSpaces)
      launch.arguments.emplace_back(0, space);
    for (uint32_t expression : {WindowExpression, FullPoolExpression})
      launch.arguments.emplace_back(expression, Space::Value);
    launch.extents.resize(launch.arguments.size());
    KernelT &kernel = add(program.kernels);
    kernel.name = name;
    kernel.offset = code.size();
    kernel.local_bytes = logitStride * sizeof(float);
    code += jumpTo(function);
  };
  addKernel("store", storeTile, Parameter::QueryTiles);
  addKernel("list", listHistory, Parameter::LogitRows);
}

} // namespace

ToyArtifact::ToyArtifact() : segments{"", "weights", "text"} {
  header.producer = "test";
  header.model = std::make_unique<ModelT>();
  ModelT &model = *header.model;
  model.name = "toy";
  model.vocabulary = model.token_limit = vocabulary;
  model.logit_stride = logitStride;
  model.max_context = model.default_context = context;
  model.default_sequences = 1;
  model.text_segment = TextSegment;
  for (size_t index = 0; index < segments.size(); ++index)
    add(header.segments);
  addTarget("x86-64", DeviceKind::Cpu, 1);
}

ProgramT &ToyArtifact::addTarget(const std::string &target, DeviceKind device,
                                 uint32_t architecture) {
  ProgramT &program = add(add(header.plans).programs);
  buildProgram(program, segments[CodeSegment]);
  program.target = target;
  program.device = device;
  program.architecture = architecture;
  return program;
}

PoolT &ToyArtifact::addWindow(uint32_t window) {
  PoolT &pool = add(program().pools);
  pool.page_tokens = pageTokens;
  pool.page_bytes = pageTokens * sizeof(int32_t);
  pool.window = window;
  program().expressions[WindowExpression] = {window, 0, Operator::Constant};
  if (!program().pools[0]->page_bytes)
    program().expressions[FullPoolExpression] = {0, 0, Operator::Constant};
  return pool;
}

void ToyArtifact::split() {
  enum : uint32_t { TokenMessage, LogitMessage };
  PlanT &plan = *header.plans[0];
  plan.logits_slot = 2;
  auto addMessage = [&](uint32_t sender, Parameter rows, uint32_t rowBytes) {
    MessageT &message = add(plan.messages);
    message.sender = sender;
    message.receivers = {sender + 1};
    message.rows = rows;
    message.row_bytes = rowBytes;
  };
  addMessage(0, Parameter::Tokens, sizeof(int32_t));
  addMessage(1, Parameter::LogitRows, logitStride * sizeof(float));

  // Scratch holds the tokens, and then the logits.
  auto addConstant = [&](uint64_t value) -> uint32_t {
    program().expressions.emplace_back(value, 0, Operator::Constant);
    return program().expressions.size() - 1;
  };
  const Argument tokens(0, Space::Scratch);
  const Argument logits(addConstant(4096), Space::Scratch);
  program().entries[0]->scratch_bytes = addConstant(1 << 16);
  ProgramT &middle = program();
  ProgramT &first = add(plan.programs) = middle;
  ProgramT &last = add(plan.programs) = middle;
  constexpr size_t logitsArgument = 1, tokensArgument = 2;

  first.pools.clear();
  first.query_tile = 2;
  first.kernels[0]->offset = segments[CodeSegment].size();
  segments[CodeSegment] += jumpTo(copyTile);
  first.entries[0]->launches.pop_back();
  first.entries[0]->launches[0]->arguments[logitsArgument] = tokens;
  first.entries[0]->transfers = {{tokens, TokenMessage, 1}};

  middle.slot = 1;
  for (auto &launch : middle.entries[0]->launches) {
    launch->arguments[tokensArgument] = tokens;
    launch->arguments[logitsArgument] = logits;
  }
  middle.entries[0]->transfers = {{tokens, TokenMessage, 0},
                                  {logits, LogitMessage, 2}};

  last.slot = 2;
  last.pools.resize(1);
  last.pools[0]->page_bytes = 0;
  last.entries[0]->launches.clear();
  last.entries[0]->transfers = {{{0, Space::Logits}, LogitMessage, 0}};
}

void ToyArtifact::moveToGpu(DeviceKind device) {
  bool isCuda = device == DeviceKind::Cuda;
  program().device = device;
  program().target = isCuda ? "sm_90" : "gfx1100";
  program().architecture = isCuda ? 90 : 0x1100;
  program().images[0]->kind = isCuda ? ImageKind::Cubin : ImageKind::Hsaco;
  program().kernels[1]->overlaps = true;
  program().kernels[1]->local_bytes = 64 << 10;
  program().probes = {{1, 0, 1, Resource::FloatOperations}};
}

std::string ToyArtifact::serialize() const {
  // The header has the first pages to itself.
  std::string file(2 * segmentAlignment, '\0');
  ArtifactT placed = header;
  for (size_t index = 0; index < segments.size(); ++index) {
    std::string_view bytes = segments[index];
    file.resize(runtime::alignUp(file.size(), segmentAlignment));
    SegmentT &segment = *placed.segments[index];
    segment.offset += file.size();
    segment.size += bytes.size();
    segment.loaded_size += bytes.size();
    file += bytes;
    for (size_t at = 0; at < bytes.size(); at += checksumPieceBytes) {
      std::string_view piece = bytes.substr(at, checksumPieceBytes);
      segment.checksums.push_back(XXH3_64bits(piece.data(), piece.size()));
    }
  }
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(Artifact::Pack(builder, &placed));
  Preamble preamble = {magic, formatVersion, builder.GetSize(), 0, file.size()};
  std::memcpy(file.data(), &preamble, sizeof preamble);
  std::memcpy(&file[sizeof preamble], builder.GetBufferPointer(),
              builder.GetSize());
  sealHeader(file);
  return file;
}

void sealHeader(std::string &file) {
  auto *preamble = reinterpret_cast<Preamble *>(file.data());
  preamble->headerChecksum = XXH3_64bits(preamble + 1, preamble->headerBytes);
}

MemoryFile::MemoryFile(const std::string &contents)
    : descriptor(memfd_create("artifact", 0)) {
  EXPECT_EQ(write(descriptor, contents.data(), contents.size()),
            std::ssize(contents));
}

MemoryFile::~MemoryFile() { close(descriptor); }

std::string MemoryFile::path() const {
  return "/proc/self/fd/" + std::to_string(descriptor);
}

Loaded load(const std::string &file, const llmc_session_options &options,
            const llmc_monitor &monitor) {
  llmc_artifact *artifact = nullptr;
  llmc_session *session = nullptr;
  llmc_status status = llmc_artifact_open_memory(file.data(), file.size(),
                                                 nullptr, nullptr, &artifact);
  if (status == LLMC_OK)
    status =
        llmc_session_create_monitored(artifact, &options, &monitor, &session);
  llmc_artifact_free(artifact);
  return {status, {session, llmc_session_free}};
}

std::vector<int32_t> readHistory(llmc_session *session, uint32_t row) {
  const float *logits = nullptr;
  if (llmc_get_logits(session, row, &logits) != LLMC_OK) {
    ADD_FAILURE() << llmc_last_error();
    return {};
  }
  return {logits, std::find(logits, logits + ToyArtifact::vocabulary, -1.0F)};
}

} // namespace llmc::test
