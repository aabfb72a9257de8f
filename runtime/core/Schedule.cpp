// Turns a program's entries and expressions into the launches of one step.

#include "runtime/core/Schedule.h"

#include "runtime/core/Arithmetic.h"

#include <algorithm>

namespace llmc::runtime {
namespace {

using schema::Operator;

/// Applies one of an entry's limits, where 0 means none.
uint32_t limitTo(uint32_t value, uint32_t limit) {
  return limit ? std::min(value, limit) : value;
}

bool accepts(const schema::Entry &entry, StepShape shape) {
  return limitTo(shape.tokens, entry.max_tokens()) == shape.tokens &&
         limitTo(shape.logitRows, entry.max_logit_rows()) == shape.logitRows;
}

uint64_t applyBinary(Operator op, uint64_t lhs, uint64_t rhs) {
  switch (op) {
  case Operator::Add:
    return checkedAdd(lhs, rhs);
  case Operator::Multiply:
    return checkedMultiply(lhs, rhs);
  case Operator::CeilDivide:
    // A step with no logit rows evaluates the launches that it skips, too.
    return rhs ? ceilDivide(lhs, rhs) : 0;
  case Operator::Min:
    return std::min(lhs, rhs);
  default:
    return std::max(lhs, rhs);
  }
}

/// Where an argument's extent must end. In a cache, it repeats in each page.
uint64_t findLimit(const schema::Program &program, schema::Space space,
                   Region region) {
  uint32_t pool = space == schema::Space::WindowCache;
  bool isCache = pool || space == schema::Space::Cache;
  return isCache && pool < program.pools()->size()
             ? program.pools()->Get(pool)->page_bytes()
             : region.size;
}

} // namespace

void StepReach::add(uint32_t begin, uint32_t end, uint32_t window) {
  keys += end;
  if (window)
    windowKeys += std::min<uint64_t>(end, uint64_t{end - begin} + window - 1);
  for (uint32_t seen = begin + 1; seen <= end; ++seen) {
    scores += seen;
    windowScores += std::min(seen, window);
  }
}

StepShape StepLimits::largestShape(uint32_t queryTile) const {
  // A sequence's first token opens a tile, and so does every `queryTile`th.
  uint32_t starts = std::min(sequences, tokens);
  return {tokens, std::min(logitRows, tokens),
          starts + (tokens - starts) / queryTile};
}

uint64_t countBytes(const schema::Message &message, StepShape shape) {
  return uint64_t{message.row_bytes()} *
         (message.rows() == schema::Parameter::Tokens ? shape.tokens
                                                      : shape.logitRows);
}

Schedule::Schedule(const schema::Program &program, uint32_t processors,
                   StepLimits limits, const Messages *messages)
    : program(program), processors(processors), limits(limits),
      messages(messages), values(program.expressions()->size()) {
  for (const schema::Entry *entry : *program.entries())
    if (std::ranges::none_of(entries, [&](const schema::Entry *earlier) {
          return accepts(*earlier, largestShapeOf(*entry));
        }))
      entries.push_back(entry);
  if (program.sampler())
    entries.push_back(program.sampler());
}

StepShape Schedule::largestShapeOf(const schema::Entry &entry) const {
  StepLimits own = {limitTo(limits.tokens, entry.max_tokens()),
                    limitTo(limits.logitRows, entry.max_logit_rows()),
                    limits.sequences};
  if (&entry == program.sampler())
    own.logitRows = own.sampledRows();
  return own.largestShape(program.query_tile());
}

void Schedule::evaluate(StepShape shape, StepReach reach) {
  // In the order of `schema::Parameter`.
  std::array<uint64_t, 8> parameters = {
      shape.tokens, shape.logitRows, shape.queryTiles, processors,
      reach.keys,   reach.scores,    reach.windowKeys, reach.windowScores};
  static_assert(schema::Parameter::MAX == schema::Parameter::WindowScores);

  uint64_t *value = values.data();
  for (const schema::Expression *expression : *program.expressions()) {
    if (expression->op() == Operator::Constant)
      *value++ = expression->lhs();
    else if (expression->op() == Operator::Parameter)
      *value++ = parameters[expression->lhs()];
    else
      *value++ = applyBinary(expression->op(), values[expression->lhs()],
                             values[expression->rhs()]);
  }
}

uint64_t Schedule::scratchBytes() {
  uint64_t bytes = 0;
  for (const schema::Entry *entry : entries) {
    evaluate(largestShapeOf(*entry));
    bytes = std::max(bytes, values[entry->scratch_bytes()]);
  }
  return bytes;
}

void Schedule::bind(const Spaces &addresses) {
  spaces = addresses;
  spaces[schema::Space::Value] = {0, UINT64_MAX};
  // Launches point into `arguments`, so it must never have to grow.
  size_t argumentCount = 0, launchCount = 0;
  for (const schema::Entry *entry : entries)
    for (const schema::Launch *launch : *entry->launches()) {
      argumentCount += launch->arguments()->size();
      ++launchCount;
    }
  arguments.reserve(argumentCount);
  launches.reserve(launchCount);
  for (const schema::Entry *entry : entries) {
    start(largestShapeOf(*entry));
    addEntry(*entry, largestShapeOf(*entry));
  }
}

std::span<const Launch> Schedule::resolve(StepShape shape) {
  if (shape == resolved)
    return launches;
  auto entry = entries.begin();
  while (!accepts(**entry, shape))
    ++entry;
  start(shape);
  addEntry(**entry, shape);
  if (shape.samples)
    addEntry(*program.sampler(), shape);
  resolved = shape;
  return launches;
}

std::vector<Cost> Schedule::findCosts(StepReach reach) {
  evaluate(resolved, reach);
  auto valueOf = [&](int32_t index) { return index < 0 ? 0 : values[index]; };
  std::vector<Cost> costs;
  costs.reserve(launches.size());
  for (const Launch &launch : launches)
    costs.push_back({valueOf(launch.source->bytes()),
                     valueOf(launch.source->operations())});
  return costs;
}

void Schedule::start(StepShape shape) {
  resolved = {};
  launches.clear();
  resolvedTransfers.clear();
  arguments.clear();
  evaluate(shape);
}

void Schedule::addEntry(const schema::Entry &entry, StepShape shape) {
  uint32_t added = 0;
  auto addUpTo = [&](uint32_t end) {
    for (; added < end; ++added)
      addLaunch(*entry.launches()->Get(added), shape);
  };
  if (entry.transfers())
    for (const schema::Transfer *transfer : *entry.transfers()) {
      addUpTo(transfer->before());
      addTransfer(*transfer, shape);
    }
  addUpTo(entry.launches()->size());
}

void Schedule::addLaunch(const schema::Launch &launch, StepShape shape) {
  uint64_t tasks = values[launch.tasks()];
  if (tasks == 0)
    return;
  const char *name = program.kernels()->Get(launch.kernel())->name()->data();
  if (tasks > INT32_MAX)
    fail(LLMC_INVALID_ARGUMENT, "a step of ", shape.tokens,
         " tokens is too large for kernel ", name, "; take smaller steps");

  size_t first = arguments.size();
  for (const schema::Argument *argument : *launch.arguments()) {
    Region region = spaces[argument->space()];
    uint64_t offset = values[argument->expression()];
    bool isInside = offset <= region.size;
    if (launch.extents())
      isInside &= isWithin(
          offset, values[launch.extents()->Get(arguments.size() - first)],
          findLimit(program, argument->space(), region));
    if (!isInside)
      fail(LLMC_BAD_ARTIFACT, "an argument of kernel ", name,
           " reaches outside its space, ",
           schema::EnumNameSpace(argument->space()),
           "; compile the artifact again");
    arguments.push_back(region.address + offset);
  }
  launches.push_back({launch.kernel(), static_cast<uint32_t>(tasks),
                      std::span(arguments).subspan(first), &launch});
}

void Schedule::addTransfer(const schema::Transfer &transfer, StepShape shape) {
  const schema::Message *message = messages->Get(transfer.message());
  uint64_t bytes = countBytes(*message, shape);
  if (bytes == 0)
    return;
  Region region = spaces[transfer.place().space()];
  uint64_t offset = values[transfer.place().expression()];
  if (!isWithin(offset, bytes, region.size))
    fail(LLMC_BAD_ARTIFACT, "message ", transfer.message(),
         " lies outside its space; compile the artifact again");
  resolvedTransfers.push_back(
      {message, {region.address + offset, bytes}, launches.size()});
}

} // namespace llmc::runtime
