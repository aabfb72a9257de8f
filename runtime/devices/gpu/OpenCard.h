// Opens a card with the program and image that suit it and its driver.

#pragma once

#include "runtime/core/Device.h"
#include "runtime/devices/DeviceRequest.h"
#include "runtime/devices/gpu/Driver.h"

namespace llmc::runtime {

class CardCandidate {
public:
  CardCandidate(std::shared_ptr<const Driver> driver, schema::DeviceKind kind,
                Card card);

  /// Whether its architecture may run one of them.
  bool canRun(std::span<const schema::Program *const> programs) const;
  /// The same, if the request allows this card.
  bool suits(const Vacancy &vacancy) const;
  /// The program that it would try first. It suits the vacancy.
  const schema::Program &findBest(const Vacancy &vacancy) const;
  /// As at the first call; 0 if the card does not open.
  uint64_t measureFreeBytes();

  /// Returns null, with the reason in `refusal`, if no image can be loaded. The
  /// card then suits nothing.
  std::unique_ptr<Device> open(const Artifact &artifact, const Vacancy &vacancy,
                               uint32_t threads, std::string &refusal);

  /// As `--device` names it.
  std::string place;

private:
  struct Choice {
    const schema::Program *program;
    const schema::Image *image;
  };

  std::vector<Choice>
  listChoices(std::span<const schema::Program *const> programs,
              bool onlyPtx) const;
  std::unique_ptr<Device> tryChoice(const Artifact &artifact, Choice choice,
                                    uint32_t threads) const;

  std::shared_ptr<const Driver> driver;
  Card card;
  std::optional<uint64_t> freeBytes;
  /// Kept from measuring, since a driver takes long to make one.
  std::unique_ptr<Context> context;
  bool hasRefused = false;
};

} // namespace llmc::runtime
