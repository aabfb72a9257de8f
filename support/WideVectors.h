// Lets a loop use AVX2 where the CPU has it, in a program that runs on any.

#pragma once

namespace llmc::support {

template <typename Body>
[[gnu::target("avx2"), gnu::flatten]] auto callWithAvx2(const Body &body) {
  return body();
}

/// Calls one of two compiled copies of `body`. Neither has FMA, so they round
/// alike. Only what is inlined into `body` gains.
template <typename Body>
auto withWideVectors(const Body &body) {
  return __builtin_cpu_supports("avx2") ? callWithAvx2(body) : body();
}

} // namespace llmc::support
