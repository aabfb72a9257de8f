// Reads the user's texts, and writes outputs whole or not at all.

#include "tools/commands/Files.h"

#include "tools/commands/Process.h"
#include "tools/commands/Report.h"

#include <cstring>
#include <sstream>

namespace llmc::tools {
namespace {

namespace fs = std::filesystem;

bool startsWith(const fs::path &path, std::string_view signature) {
  std::string start(signature.size(), 0);
  return std::ifstream(path, std::ios::binary)
             .read(start.data(), start.size()) &&
         start == signature;
}

} // namespace

Text readText(const std::string &path) {
  std::ifstream file(fs::path(path), std::ios::binary);
  if (!file || fs::is_directory(path))
    failCommand("cannot read {}: {}", path,
                std::strerror(file ? EISDIR : errno));
  std::string text = (std::ostringstream() << file.rdbuf()).str();

  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") ||
      text.find('\0') != std::string::npos)
    failCommand("{} is UTF-16, or is not text; save it as UTF-8", path);
  if (text.starts_with("\xef\xbb\xbf"))
    text.erase(0, 3);
  if (text.ends_with('\n'))
    text.resize(text.size() - (text.ends_with("\r\n") ? 2 : 1));
  if (text.find('\r') != std::string::npos)
    printNote("{} has CR or CRLF line ends, and the model sees each CR", path);
  return {std::move(text), path};
}

Text readPrompt(const PromptOptions &prompt) {
  return prompt.file.empty() ? Text{prompt.text, "--prompt"}
                             : readText(prompt.file);
}

OutputFile::OutputFile(const fs::path &path, std::string_view signature,
                       std::string_view kind) {
  if (fs::exists(path) && !fs::is_regular_file(path))
    failCommand("cannot write {}: it is not a plain file", path.string());
  if (fs::exists(path) && !fs::is_empty(path) && !startsWith(path, signature))
    failCommand("cannot write {}: it exists and is not {}; remove it, or write "
                "elsewhere",
                path.string(), kind);
  destination = fs::weakly_canonical(path);
  partial = fmt::format("{}.{}.partial", destination.string(), getProcessId());
  stream.open(partial, std::ios::binary);
  checkStream();
  removeOnInterrupt(&partial);
}

OutputFile::~OutputFile() {
  stream.close();
  std::error_code alreadyGone;
  fs::remove(partial, alreadyGone);
  removeOnInterrupt(nullptr);
}

void OutputFile::checkStream() const {
  if (!stream)
    failCommand("cannot write {}: {}", destination.string(),
                std::strerror(errno));
}

void OutputFile::write(uint64_t offset, std::span<const std::byte> bytes) {
  stream.seekp(offset);
  stream.write(reinterpret_cast<const char *>(bytes.data()), bytes.size());
  checkStream();
}

void OutputFile::commit() {
  stream.close();
  checkStream();
  fs::rename(partial, destination);
}

} // namespace llmc::tools
