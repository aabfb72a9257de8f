// Checks that a plan's slots agree, and that their messages all arrive.

#include "runtime/core/ValidateSlots.h"

#include "runtime/core/Slots.h"
#include "runtime/core/Validate.h"

#include <optional>
#include <set>
#include <utility>

namespace llmc::runtime {
namespace {

using namespace schema;

/// The numbers of the messages in which a slot takes part, in its order.
using Script = std::vector<uint32_t>;

void validateMessage(const Message &message, uint32_t slots) {
  std::set<uint32_t> parties(message.receivers()->begin(),
                             message.receivers()->end());
  parties.insert(message.sender());
  require(parties.size() == message.receivers()->size() + 1 &&
              *parties.rbegin() < slots,
          "a message names a wrong slot");
  require(message.rows() == Parameter::Tokens ||
              message.rows() == Parameter::LogitRows,
          "a message's rows are of an unknown kind");
}

Script readScript(const Entry &entry, const Program &program,
                  const Plan &plan) {
  Script script;
  if (!entry.transfers())
    return script;
  uint32_t launched = 0;
  for (const Transfer *transfer : *entry.transfers()) {
    require(transfer->message() < flatbuffers::VectorLength(plan.messages()),
            "a message is missing");
    require(transfer->before() >= launched &&
                transfer->before() <= entry.launches()->size(),
            "a transfer is out of order");
    const Argument &place = transfer->place();
    require(
        place.expression() < program.expressions()->size() &&
            (place.space() == Space::Scratch || place.space() == Space::Logits),
        "a transfer has no place");
    launched = transfer->before();
    script.push_back(transfer->message());
  }
  return script;
}

/// Scratch is sized before any device is known.
void validateScratch(const Program &program) {
  std::vector<bool> varies;
  for (const Expression *expression : *program.expressions())
    if (expression->op() == Operator::Constant)
      varies.push_back(false);
    else if (expression->op() == Operator::Parameter)
      varies.push_back(static_cast<Parameter>(expression->lhs()) >=
                       Parameter::Processors);
    else
      varies.push_back(varies[expression->lhs()] || varies[expression->rhs()]);
  for (const Entry *entry : *program.entries())
    require(!varies[entry->scratch_bytes()], "scratch has no fixed size");
  require(!program.sampler() || !varies[program.sampler()->scratch_bytes()],
          "scratch has no fixed size");
}

/// Plays a step through by the rules of `Exchange`, where it cannot hang.
void rehearse(const Plan &plan, const std::vector<Script> &scripts) {
  struct Player {
    size_t played = 0;
    uint32_t lastSent = 0;
    /// Those who have yet to receive that.
    std::set<uint32_t> readers;
  };
  std::vector<Player> players(scripts.size());
  auto tryNext = [&](uint32_t slot) {
    Player &player = players[slot];
    if (player.played == scripts[slot].size())
      return false;
    uint32_t number = scripts[slot][player.played];
    const Message &message = *plan.messages()->Get(number);
    Player &sender = players[message.sender()];
    if (&sender == &player) {
      if (!player.readers.empty())
        return false;
      player.lastSent = number;
      player.readers.insert(message.receivers()->begin(),
                            message.receivers()->end());
    } else if (sender.lastSent != number || !sender.readers.erase(slot)) {
      return false;
    }
    ++player.played;
    return true;
  };
  for (bool hasMoved = true; std::exchange(hasMoved, false);)
    for (uint32_t slot = 0; slot < players.size(); ++slot)
      while (tryNext(slot))
        hasMoved = true;
  for (uint32_t slot = 0; slot < players.size(); ++slot)
    require(players[slot].played == scripts[slot].size() &&
                players[slot].readers.empty(),
            "a message never arrives");
}

} // namespace

void validateSlots(const Plan &plan) {
  for (const Program *program : *plan.programs())
    require(program->slot() < maxSlots, "a plan has too many slots");
  uint32_t slots = countSlots(plan), mainSlots = countMainSlots(plan),
           gpuSlots = countGpuSlots(plan);
  require(plan.logits_slot() < slots, "no slot has the logits");
  if (plan.messages())
    for (const Message *message : *plan.messages())
      validateMessage(*message, slots);

  std::vector<std::optional<Script>> found(slots);
  std::set<uint32_t> pageLengths;
  for (const Program *program : *plan.programs()) {
    uint32_t slot = program->slot();
    require(slot <= mainSlots &&
                (program->device() != DeviceKind::Cpu) == (slot < gpuSlots),
            "a slot is for the wrong kind of device");
    require(!program->sampler() ||
                (slot == plan.logits_slot() &&
                 readScript(*program->sampler(), *program, plan).empty()),
            "a sampler is misplaced");
    validateScratch(*program);
    for (const Pool *pool : *program->pools())
      pageLengths.insert(pool->page_tokens());
    for (const Entry *entry : *program->entries()) {
      Script script = readScript(*entry, *program, plan);
      require(found[slot].value_or(script) == script,
              "a slot's entries differ in their messages");
      found[slot] = script;
    }
  }
  require(pageLengths.size() <= 1, "the cache pools' pages differ in length");

  std::vector<Script> scripts;
  for (const std::optional<Script> &script : found) {
    require(script.has_value(), "a slot has no program");
    scripts.push_back(script.value_or(Script()));
  }
  rehearse(plan, scripts);
}

} // namespace llmc::runtime
