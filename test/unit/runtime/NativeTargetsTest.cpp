// Reading AMD's GPUs from a made-up kernel topology.

#include "runtime/devices/NativeTargets.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

namespace llmc::runtime {
namespace {

TEST(NativeTargetsTest, NamesEachDiscreteAmdArchitectureOnce) {
  std::filesystem::path nodes =
      testing::TempDir() + "llmc-nodes-" + std::to_string(getpid());
  EXPECT_THAT(readAmdTargets(nodes), testing::IsEmpty());

  int index = 0;
  for (int version : {0, 110000, 110003, 110000, 110001, 90010, 100306}) {
    std::filesystem::path node = nodes / std::to_string(index++);
    std::filesystem::create_directories(node);
    std::ofstream(node / "properties")
        << "simd_count 192\nhive_id 18446744073709551615\ngfx_target_version "
        << version << "\nvendor_id 4098\n";
  }
  EXPECT_THAT(readAmdTargets(nodes),
              testing::ElementsAre("gfx1100", "gfx1101", "gfx90a"));
  std::filesystem::remove_all(nodes);
}

} // namespace
} // namespace llmc::runtime
