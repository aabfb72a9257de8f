// What this CPU is, and which instructions it has.

#pragma once

#include <cstdint>
#include <string>

namespace llmc::runtime {

/// Whether this CPU runs code for an x86-64 level that llmc has a target for.
bool cpuHasLevel(uint32_t level);

/// The features of x86-64-v3 that are `present` here, or those that are not.
std::string listCpuFeatures(bool present, const char *separator);

std::string nameCpu();

} // namespace llmc::runtime
