// An output appears whole or not at all, and replaces only an artifact.

#include "compiler/artifact/OutputFile.h"

#include "compiler/support/Error.h"
#include "runtime/schema/Format.h"

#include <gmock/gmock.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>

#include <fstream>

using namespace llmc::compiler;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Kind = OutputFile::Kind;
namespace fs = std::filesystem;

namespace {

struct Output : testing::Test {
  Output() {
    llvm::SmallString<64> name;
    EXPECT_FALSE(llvm::sys::fs::createUniqueDirectory("llmc-test", name));
    folder = name.c_str();
    path = folder / "model.llmc";
  }
  ~Output() override {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }

  std::string read() const {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }
  auto countFiles() const {
    return std::distance(fs::directory_iterator(folder), {});
  }

  const std::string artifact{llmc::schema::magic.data(),
                             llmc::schema::magic.size()};
  fs::path folder, path;
};

} // namespace

TEST_F(Output, ReplacesAnArtifactOnlyAtTheEnd) {
  std::ofstream(path) << artifact;
  OutputFile file(path, Kind::Artifact, {});
  file.write(0, llvm::arrayRefFromStringRef("new"));
  EXPECT_EQ(read(), artifact);
  file.commit();
  EXPECT_EQ(read(), "new");
  EXPECT_EQ(countFiles(), 1);
}

TEST_F(Output, LeavesNothingWhenAbandoned) {
  OutputFile(path, Kind::Artifact, {})
      .write(0, llvm::arrayRefFromStringRef("half"));
  EXPECT_EQ(countFiles(), 0);
}

TEST_F(Output, TextReplacesNoArtifact) {
  std::ofstream(path) << artifact;
  EXPECT_THAT([&] { OutputFile(path, Kind::Text, {}); },
              ThrowsMessage<Error>(HasSubstr("--emit replaces no file")));
  EXPECT_EQ(read(), artifact);
}

TEST_F(Output, RefusesOtherFilesAndInputs) {
  std::ofstream(path) << "notes";
  EXPECT_THAT([&] { OutputFile(path, Kind::Artifact, {}); },
              ThrowsMessage<Error>(HasSubstr("is not an llmc artifact")));
  fs::create_symlink(path, folder / "link");
  EXPECT_THAT([&] { OutputFile(folder / "link", Kind::Artifact, path); },
              ThrowsMessage<Error>(HasSubstr("is an input")));
  EXPECT_EQ(read(), "notes");
}
