// `llmc eval --tokens`: writes every token's logits as a NumPy array.

#include "tools/commands/Files.h"
#include "tools/commands/Model.h"
#include "tools/commands/Path.h"

namespace llmc::tools {
namespace {

constexpr std::string_view npyMagic = "\x93NUMPY";

/// Version 1.0 of the .npy format, which pads its header to 64 bytes.
std::string npyHeader(uint64_t rows, uint64_t columns) {
  constexpr size_t totalBytes = 128;
  std::string header(npyMagic);
  header += {1, 0, totalBytes - 10, 0};
  header += fmt::format(
      "{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {})}}", rows,
      columns);
  header.resize(totalBytes - 1, ' ');
  return header + '\n';
}

/// What is left to do of one sequence.
struct Cursor {
  llmc_sequence sequence;
  std::span<const int32_t> tokens;
  /// Where the next token's logits go in the array.
  uint64_t row;
  /// Its tokens in the coming step.
  uint32_t share = 0;
};

/// Deals `count` tokens, which must remain, one at a time from `turn` on.
void deal(std::vector<Cursor> &cursors, size_t &turn, uint64_t count) {
  for (; count > 0; turn = (turn + 1) % cursors.size())
    if (cursors[turn].share < cursors[turn].tokens.size()) {
      ++cursors[turn].share;
      --count;
    }
}

} // namespace

void writeLogits(const EvalOptions &options) {
  if (options.load.sequences &&
      options.load.sequences < options.sequences.size())
    failCommand("--sequences {} is too few for {} lists of --tokens; raise it, "
                "or leave it out",
                options.load.sequences, options.sequences.size());
  Artifact artifact(options.load.file);
  OutputFile output(toPath(options.logitsFile), npyMagic, "a .npy file");

  uint64_t remaining = 0;
  size_t longest = 0;
  for (const Tokens &tokens : options.sequences) {
    remaining += tokens.size();
    longest = std::max(longest, tokens.size());
  }
  llmc_session_options load = toSessionOptions(options.load);
  if (!options.load.sequences)
    load.sequences = options.sequences.size();
  // The artifact's context may fill a card with its own sequences.
  if (!load.context && load.sequences > artifact.info().default_sequences)
    load.context = std::min<size_t>(longest, artifact.info().default_context);
  load.logit_rows = remaining;
  Session session(artifact, load);

  std::vector<Cursor> cursors;
  uint64_t rows = 0;
  for (const Tokens &tokens : options.sequences) {
    session.checkFits("a sequence", tokens.size());
    cursors.push_back({session.createSequence(), tokens, rows});
    session.expect(cursors.back().sequence, tokens.size());
    rows += tokens.size();
  }
  std::string header = npyHeader(rows, artifact.info().vocabulary);
  output.write(0, std::as_bytes(std::span(header)));

  for (size_t turn = 0; remaining > 0;) {
    uint64_t count =
        std::min<uint64_t>(remaining, session.info().options.step_tokens);
    deal(cursors, turn, count);
    remaining -= count;
    std::vector<llmc_input> inputs;
    for (const Cursor &cursor : cursors)
      if (cursor.share)
        inputs.push_back({cursor.sequence, cursor.tokens.data(), cursor.share,
                          cursor.share});
    session.step(inputs);

    uint32_t row = 0;
    for (Cursor &cursor : cursors) {
      cursor.tokens = cursor.tokens.subspan(cursor.share);
      for (; cursor.share > 0; --cursor.share) {
        std::span bytes = std::as_bytes(session.logits(row++));
        output.write(header.size() + cursor.row++ * bytes.size(), bytes);
      }
    }
  }
  output.commit();
}

} // namespace llmc::tools
