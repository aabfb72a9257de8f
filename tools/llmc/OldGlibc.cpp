// The one function of glibc 2.36 that Debian's LLVM calls. With it linked in,
// llmc-standalone runs on glibc 2.35.

#include <cstdint>
#include <random>

extern "C" uint32_t arc4random() noexcept { return std::random_device()(); }
