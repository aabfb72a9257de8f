// A file that appears whole or not at all.

#include "support/OutputFile.h"

#include <fstream>

namespace llmc::support {

namespace fs = std::filesystem;

bool startsWith(const fs::path &path, std::string_view signature) {
  std::string start(signature.size(), 0);
  return fs::is_regular_file(path) &&
         std::ifstream(path, std::ios::binary)
             .read(start.data(), start.size()) &&
         start == signature;
}

void OutputFile::failWith(const std::string &cause) const {
  throw std::runtime_error("cannot write " + name + ": " + cause);
}

auto OutputFile::attempt(auto action, const std::string &remark) const {
  try {
    return action();
  } catch (const std::system_error &error) {
    failWith(error.code() == std::errc::no_such_file_or_directory
                 ? "its folder does not exist"
                 : error.code().message() + remark);
  }
}

OutputFile::OutputFile(const fs::path &path) : name(path.string()) {
  attempt([&] {
    if (fs::exists(path) && !fs::is_regular_file(path))
      failWith("it is not a plain file");
    draft = Draft::create(fs::weakly_canonical(fs::absolute(path)));
  });
}

OutputFile::OutputFile(const fs::path &path, std::string_view signature,
                       const std::string &kind)
    : OutputFile(path) {
  if (fs::exists(path) && !fs::is_empty(path) && !startsWith(path, signature))
    failWith("it exists and is not " + kind +
             "; remove it, or write elsewhere");
}

void OutputFile::reserve(uint64_t bytes) {
  attempt([&] { draft->reserve(bytes); },
          "; it needs " + std::to_string(bytes / 1'000'000 + 1) + " MB");
}

void OutputFile::write(uint64_t offset,
                       std::span<const std::byte> bytes) const {
  for (size_t done = 0; done < bytes.size();)
    done += attempt(
        [&] { return draft->write(offset + done, bytes.subspan(done)); });
}

void OutputFile::read(uint64_t offset, std::span<std::byte> bytes) const {
  if (attempt([&] { return draft->read(offset, bytes); }) != bytes.size())
    failWith("what was written does not read back");
}

void OutputFile::commit() {
  attempt([&] { draft->keep(); });
}

} // namespace llmc::support
