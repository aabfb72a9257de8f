// Gives slots cards of their own, where not every card will do for every slot.

#pragma once

#include <functional>
#include <optional>
#include <vector>

namespace llmc::runtime {

/// A bipartite matching, grown by augmenting paths.
class Seating {
public:
  using Allows = std::function<bool(size_t slot, size_t card)>;

  Seating(size_t slots, size_t cards) : cardOf(slots), slotOn(cards) {}

  /// Gives the slot the first free card that it is allowed. If there is none,
  /// other slots move to make room, if they can. Returns whether it has a card.
  bool seat(size_t slot, const Allows &allows) {
    std::vector<bool> tried(slotOn.size());
    return cardOf[slot] || search(slot, allows, tried);
  }

  std::vector<std::optional<size_t>> cardOf;

private:
  bool search(size_t slot, const Allows &allows, std::vector<bool> &tried) {
    for (bool displaces : {false, true})
      for (size_t card = 0; card < slotOn.size(); ++card) {
        std::optional<size_t> holder = slotOn[card];
        if (tried[card] || holder.has_value() != displaces ||
            !allows(slot, card))
          continue;
        tried[card] = true;
        if (!holder || search(*holder, allows, tried)) {
          cardOf[slot] = card;
          slotOn[card] = slot;
          return true;
        }
      }
    return false;
  }

  std::vector<std::optional<size_t>> slotOn;
};

} // namespace llmc::runtime
