// What this CPU is, and which instructions it has.

#include "runtime/devices/cpu/CpuFeatures.h"

#include "runtime/core/Error.h"

#include <cpuid.h>

#include <array>

namespace llmc::runtime {
namespace {

enum Register { Eax, Ebx, Ecx, Edx };

/// Zeros for a leaf that the CPU lacks.
std::array<unsigned, 4> readLeaf(unsigned leaf) {
  std::array<unsigned, 4> words{};
  __get_cpuid_count(leaf, 0, &words[Eax], &words[Ebx], &words[Ecx],
                    &words[Edx]);
  return words;
}

struct Feature {
  const char *name;
  unsigned leaf;
  Register word;
  unsigned mask;
  /// Whether the operating system must save the 256-bit registers for it.
  bool needsAvx = false;
};

/// What levels 2 and 3 of the x86-64 psABI add.
constexpr unsigned extended = 0x80000001;
constexpr std::array<Feature, 15> features = {
    {{"SSE3", 1, Ecx, bit_SSE3},
     {"SSSE3", 1, Ecx, bit_SSSE3},
     {"SSE4.1", 1, Ecx, bit_SSE4_1},
     {"SSE4.2", 1, Ecx, bit_SSE4_2},
     {"POPCNT", 1, Ecx, bit_POPCNT},
     {"CMPXCHG16B", 1, Ecx, bit_CMPXCHG16B},
     {"LAHF", extended, Ecx, bit_LAHF_LM},
     {"AVX", 1, Ecx, bit_AVX, true},
     {"AVX2", 7, Ebx, bit_AVX2, true},
     {"F16C", 1, Ecx, bit_F16C, true},
     {"FMA", 1, Ecx, bit_FMA, true},
     {"BMI1", 7, Ebx, bit_BMI},
     {"BMI2", 7, Ebx, bit_BMI2},
     {"LZCNT", extended, Ecx, bit_LZCNT},
     {"MOVBE", 1, Ecx, bit_MOVBE}}};

} // namespace

bool cpuHasLevel(uint32_t level) {
  static const bool hasAll = listCpuFeatures(/*present=*/false, "").empty();
  return level == 1 || (level == 3 && hasAll);
}

std::string listCpuFeatures(bool present, const char *separator) {
  std::string list;
  for (const Feature &feature : features)
    if (present == (readLeaf(feature.leaf)[feature.word] & feature.mask &&
                    (!feature.needsAvx || __builtin_cpu_supports("avx"))))
      list += concatenate(list.empty() ? "" : separator, feature.name);
  return list;
}

std::string nameCpu() {
  // The last, which stays zero, ends the text.
  std::array<std::array<unsigned, 4>, 4> brand = {
      readLeaf(0x80000002), readLeaf(0x80000003), readLeaf(0x80000004)};
  std::string name = reinterpret_cast<const char *>(brand.data());
  name.erase(0, name.find_first_not_of(' '));
  return name.erase(name.find_last_not_of(' ') + 1);
}

} // namespace llmc::runtime
