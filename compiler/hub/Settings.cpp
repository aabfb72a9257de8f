// Reads the Hub's settings, with huggingface_hub's defaults and precedence.

#include "compiler/hub/Settings.h"

#include "compiler/support/Error.h"
#include "compiler/support/Json.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Regex.h>

#include <unistd.h>

namespace llmc::compiler::hub {

namespace fs = std::filesystem;

/// The first of these variables that is not empty.
static std::string getVariable(std::initializer_list<const char *> names,
                               const std::string &fallback = "") {
  for (const char *name : names)
    if (const char *value = std::getenv(name); value && *value)
      return value;
  return fallback;
}

static bool getFlag(std::initializer_list<const char *> names) {
  std::string value = llvm::StringRef(getVariable(names)).lower();
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

static fs::path getPath(std::initializer_list<const char *> names,
                        const fs::path &fallback) {
  llvm::SmallString<128> path;
  llvm::sys::fs::expand_tilde(getVariable(names, fallback), path);
  return path.c_str();
}

static std::string readToken(const fs::path &home) {
  std::string source = "HF_TOKEN";
  std::string token = getVariable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  fs::path file = getPath({"HF_TOKEN_PATH"}, home / "token");
  if (std::error_code error; token.empty() && fs::exists(file, error)) {
    source = file;
    token = readTextFile(file);
  }
  token = llvm::StringRef(token).trim().str();
  if (!llvm::all_of(token, [](char c) { return llvm::isPrint(c) && c != ' '; }))
    fail("{} should hold a token and nothing else", source);
  return token;
}

std::string Settings::showEndpoint() const {
  return llvm::Regex("//[^/]*@").sub("//", endpoint);
}

Settings Settings::fromEnvironment() {
  fs::path home = getPath({"HF_HOME"}, getPath({"XDG_CACHE_HOME"}, "~/.cache") /
                                           "huggingface");
  std::string endpoint = getVariable({"HF_ENDPOINT"}, "https://huggingface.co");
  return {.endpoint = llvm::StringRef(endpoint).rtrim('/').str(),
          .token =
              getFlag({"HF_HUB_DISABLE_IMPLICIT_TOKEN"}) ? "" : readToken(home),
          .cache =
              getPath({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home / "hub"),
          .certificateFile = getVariable({"SSL_CERT_FILE"}),
          .offline = getFlag({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}),
          .progressBar = isatty(STDERR_FILENO) &&
                         !getFlag({"HF_HUB_DISABLE_PROGRESS_BARS"})};
}

} // namespace llmc::compiler::hub
