// Damaged and cut artifacts are refused, or give the intact one's output.

#include "test/unit/runtime/KeptArtifact.h"
#include "test/unit/runtime/ToyArtifact.h"

#include <gtest/gtest.h>

#include <random>

namespace llmc::test {
namespace {

/// What disks, copies and editors do to a file.
void damage(std::string &file, std::mt19937 &random) {
  // The preamble and the header are small, and would seldom be hit.
  size_t header =
      reinterpret_cast<schema::Preamble *>(file.data())->headerBytes;
  std::array<size_t, 4> ends = {sizeof(schema::Preamble), header, file.size(),
                                file.size()};
  size_t end = ends[random() % ends.size()];
  size_t at = random() % end;
  size_t count = std::min<size_t>(1 << random() % 13, file.size() - at);
  switch (random() % 8) {
  case 0:
    file.resize(at);
    break;
  case 1:
    file.erase(at, count);
    break;
  case 2:
    file.insert(at, count, '\r');
    break;
  case 3:
    file.replace(at, count, count, random() % 2 ? '\0' : '\xff');
    break;
  case 4:
    file.replace(at, count,
                 file.substr(random() % (file.size() - count + 1), count));
    break;
  case 5:
    std::generate_n(&file[at], count, std::ref(random));
    break;
  default:
    file[at] ^= 1 << random() % 8;
  }
}

void checkDamage(const std::string &intact, int rounds) {
  const Output expected = generate(intact);
  ASSERT_EQ(expected.status, LLMC_OK) << llmc_last_error();
  int refused = 0;
  for (int seed = 0; seed < rounds; ++seed) {
    std::mt19937 random(seed);
    std::string file = intact;
    damage(file, random);
    Output output = generate(file);
    if (output.status == LLMC_BAD_ARTIFACT)
      ++refused;
    else
      ASSERT_EQ(output, expected) << "seed " << seed;
  }
  // The rest hit padding, or another target's kernels.
  EXPECT_GT(refused, rounds / 2);
  EXPECT_LT(refused, rounds);
  testing::Test::RecordProperty("refused", refused);
}

TEST(DamageTest, AnArtifactWithRealKernels) {
  checkDamage(readKeptArtifact(2), 10'000);
}

TEST(DamageTest, AnArtifactForSeveralDevices) {
  ToyArtifact toy;
  toy.split();
  checkDamage(toy.serialize(), 1000);
}

} // namespace
} // namespace llmc::test
