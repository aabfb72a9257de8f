// Reads the user's texts.

#include "tools/commands/Files.h"

#include "tools/commands/Path.h"
#include "tools/commands/Report.h"

#include <cstring>
#include <fstream>
#include <sstream>

namespace llmc::tools {

namespace fs = std::filesystem;

Text readText(const std::string &path) {
  std::ifstream file(toPath(path), std::ios::binary);
  if (!file || fs::is_directory(toPath(path)))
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

} // namespace llmc::tools
