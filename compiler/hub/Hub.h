// Fetches checkpoints from the Hugging Face Hub into its standard cache.

#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

namespace llmc::compiler {

/// Takes a folder with a config, or a GGUF file that lasts only for the call
/// and whose weights may be zeros.
using SnapshotCheck = std::function<void(const std::filesystem::path &)>;

/// Whether `name` has the form owner/repo[:tag][@revision].
bool isHubName(std::string_view name);

/// The snapshot folder of `name`, or the GGUF file that its tag chooses, after
/// downloading the files that a compile needs and the cache lacks. Shows
/// progress on stderr. Throws `Error`. `check` sees the model's shapes before
/// its first weights are downloaded, and may throw. With all of them cached it
/// does not run. A GGUF file is its own config, so it always comes whole.
std::filesystem::path fetchFromHub(std::string_view name, bool withWeights,
                                   const SnapshotCheck &check);

/// Shows `check` the model's shapes, and downloads no weights or tokenizer.
void previewFromHub(std::string_view name, const SnapshotCheck &check);

} // namespace llmc::compiler
