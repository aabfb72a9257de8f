// Both ends of the orders by which rank 0 leads the other ranks.

#include "runtime/core/Followers.h"

#include "runtime/core/Packet.h"

#include <optional>

namespace llmc::runtime {
namespace {

enum class Order : uint8_t { Open, Load, Run, Dismiss };

void broadcast(const Ranks &ranks, Order order, const auto &...values) {
  if (ranks.count() == 1)
    return;
  Packet packet = Packet::of(order, values...);
  for (uint32_t rank = 1; rank < ranks.count(); ++rank)
    packet.send(ranks, rank);
}

/// Returns false if the order is to go instead.
bool awaitOrder(const Ranks &ranks, Order expected, Packet &packet) {
  packet = Packet::receive(ranks, 0);
  Order order{};
  packet.get(order);
  if (order != expected && order != Order::Dismiss)
    fail(LLMC_DEVICE_ERROR, "rank 0 has given an order out of turn");
  return order == expected;
}

/// Throws the follower's error, if its answer is one.
Packet awaitAnswer(const Ranks &ranks, uint32_t rank) {
  Packet packet = Packet::receive(ranks, rank);
  llmc_status status = LLMC_OK;
  packet.get(status);
  if (status == LLMC_OK)
    return packet;
  std::string message;
  packet.get(message);
  fail(status, "rank ", rank, ": ", message);
}

class Follower {
public:
  Follower(const Artifact &artifact, Host host, Ranks ranks)
      : artifact(artifact), host(std::move(host)), ranks(ranks) {}

  void serve(const llmc_session_options &own) {
    if (!obey(Order::Open, [&] { open(own); }))
      return;
    for (const SlotDescription &slot : team->describe())
      Packet::of(slot.slot, slot.place, slot.name, slot.target, slot.note,
                 slot.memory)
          .send(ranks, 0);
    if (obey(Order::Load, [&] { load(); }))
      runSteps();
  }

private:
  /// Returns whether to go on. An error is rank 0's to report.
  bool obey(Order expected, const auto &action) {
    if (!awaitOrder(ranks, expected, order))
      return false;
    try {
      action();
    } catch (const Error &error) {
      Packet::of(error.status, std::string(error.what())).send(ranks, 0);
      awaitOrder(ranks, Order::Dismiss, order);
      return false;
    }
    Packet::of(LLMC_OK, team->slots.size()).send(ranks, 0);
    return true;
  }

  void open(const llmc_session_options &own) {
    std::string version;
    order.get(version);
    if (version != LLMC_VERSION)
      fail(LLMC_INVALID_ARGUMENT,
           "it has llmc " LLMC_VERSION " and rank 0 has ", version,
           "; install the same on every machine");
    uint64_t identity = 0;
    uint32_t plan = 0;
    llmc_session_options options{};
    order.get(identity, plan, options);
    if (identity != artifact.identity())
      fail(LLMC_INVALID_ARGUMENT, artifact.path(),
           " differs from rank 0's; copy one file to every machine");
    options.device = own.device;
    options.threads = own.threads;
    team.emplace(openDevices(artifact, options, host, ranks,
                             artifact.header().plans()->Get(plan)),
                 options, ranks);
    team->checkMemory();
  }

  void load() {
    host.begin(LLMC_LOADING, team->countWeightBytes());
    team->load(host);
  }

  void runSteps() {
    try {
      while (awaitOrder(ranks, Order::Run, order)) {
        Batch &batch = team->nextBatch();
        order.get(batch.parts, batch.tokens, batch.pages[FullPool],
                  batch.pages[WindowPool], batch.copies);
        team->submit();
      }
    } catch (...) {
      // If a device has failed, that is the cause, and `finish` throws it.
      team->abandon();
    }
    team->finish();
  }

  const Artifact &artifact;
  Host host;
  Ranks ranks;
  Packet order;
  std::optional<Team> team;
};

} // namespace

Followers::Followers(Ranks ranks) : ranks(ranks) {
  if (ranks.own() != 0)
    fail(LLMC_INVALID_ARGUMENT, "rank ", ranks.own(), " must follow rank 0");
}

Followers::~Followers() {
  try {
    broadcast(ranks, Order::Dismiss);
  } catch (const std::exception &) {
    ranks.cancel();
  }
}

std::vector<SlotDescription>
Followers::open(const Artifact &artifact, const schema::Plan &plan,
                const llmc_session_options &options) const {
  if (options.profile && ranks.count() > 1)
    fail(LLMC_INVALID_ARGUMENT,
         "a session of several ranks cannot profile; run it in one process");
  const auto &plans = *artifact.header().plans();
  uint32_t index = std::find(plans.begin(), plans.end(), &plan) - plans.begin();
  broadcast(ranks, Order::Open, std::string(LLMC_VERSION), artifact.identity(),
            index, options);

  std::vector<SlotDescription> slots;
  for (uint32_t rank = 1; rank < ranks.count(); ++rank) {
    size_t count = 0;
    for (awaitAnswer(ranks, rank).get(count); count > 0; --count) {
      SlotDescription &slot = slots.emplace_back();
      slot.rank = rank;
      Packet::receive(ranks, rank)
          .get(slot.slot, slot.place, slot.name, slot.target, slot.note,
               slot.memory);
    }
  }
  return slots;
}

void Followers::startLoading() const { broadcast(ranks, Order::Load); }

void Followers::awaitLoading() const {
  for (uint32_t rank = 1; rank < ranks.count(); ++rank)
    awaitAnswer(ranks, rank);
}

void Followers::run(const Batch &batch) const {
  broadcast(ranks, Order::Run, batch.parts, batch.tokens, batch.pages[FullPool],
            batch.pages[WindowPool], batch.copies);
}

void follow(const Artifact &artifact, const llmc_session_options &own,
            Host host, Ranks ranks) {
  if (ranks.own() == 0)
    fail(LLMC_INVALID_ARGUMENT, "rank 0 must lead the session");
  try {
    Follower(artifact, std::move(host), ranks).serve(own);
  } catch (...) {
    ranks.cancel();
    throw;
  }
}

} // namespace llmc::runtime
