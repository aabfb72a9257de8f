// Downloads one file, resuming where an earlier attempt stopped.

#pragma once

#include "compiler/hub/Remote.h"

namespace llmc::compiler::hub {

/// `target` appears only once its size and hash are right. Until then the bytes
/// are in `target`.incomplete, whose lock the caller holds. Throws `Error`.
void downloadFile(Remote &remote, const RemoteFile &file,
                  const std::filesystem::path &target, bool progressBar);

} // namespace llmc::compiler::hub
