# The runtime and its `tests` again under the sanitizers, and the loader's fuzzer.
# With no optimization and a precompiled header, each copy builds quickly.

set(sources ToyArtifact.cpp)
foreach(library llmc-footprint llmc-runtime-objects)
  get_target_property(own ${library} SOURCES)
  list(TRANSFORM own PREPEND ${PROJECT_SOURCE_DIR}/runtime/)
  list(APPEND sources ${own})
endforeach()

# llmc_sanitize(NAME FLAG...): the objects llmc-runtime-NAME, and their test.
function(llmc_sanitize name)
  set(objects llmc-runtime-${name})
  add_library(${objects} OBJECT ${sources})
  target_include_directories(${objects} PUBLIC ${PROJECT_SOURCE_DIR}/runtime/include)
  target_compile_options(${objects} PUBLIC
    -O0 -gline-tables-only -ffp-contract=off -fno-sanitize-recover=all ${ARGN})
  target_link_options(${objects} PUBLIC ${ARGN})
  target_link_libraries(${objects} PUBLIC llmc-schema llmc-stand-in GTest::gmock)
  target_precompile_headers(${objects} PUBLIC
    <filesystem> <fstream> <gmock/gmock.h> <random> <thread>
    <runtime/schema/artifact_generated.h>)
  llmc_unit_test(${objects}-test SOURCES ${tests} LIBRARIES ${objects})
endfunction()

# Kernels and drivers do not carry the signatures that `function` checks.
llmc_sanitize(asan -fsanitize=address,undefined -fno-sanitize=function)
llmc_sanitize(tsan -fsanitize=thread)

target_compile_definitions(llmc-runtime-asan PUBLIC _GLIBCXX_ASSERTIONS)
target_compile_options(llmc-runtime-asan PRIVATE -fsanitize=fuzzer-no-link
  -fsanitize-coverage-ignorelist=${PROJECT_SOURCE_DIR}/test/fuzz/ignored.txt)
# The longest searches run only optimized; the fuzzer stands in for those that
# damage files. ThreadSanitizer also skips what has a single thread.
set(long *.AnArtifactWithRealKernels:*.LoadingSurvives*:*.EachDrawFalls*)
set_tests_properties(llmc-runtime-asan-test PROPERTIES
  ENVIRONMENT GTEST_FILTER=-${long})
set_tests_properties(llmc-runtime-tsan-test PROPERTIES
  ENVIRONMENT GTEST_FILTER=-${long}:DamageTest.*:SamplerTest.*)

add_executable(llmc-fuzz-artifact LoaderFuzzer.cpp)
target_link_libraries(llmc-fuzz-artifact PRIVATE llmc-runtime-asan)
target_link_options(llmc-fuzz-artifact PRIVATE -fsanitize=fuzzer)
add_test(NAME llmc-fuzz-artifact COMMAND llmc-fuzz-artifact -seed=1 -runs=5000
         -max_len=8192 -len_control=0 -malloc_limit_mb=256 -timeout=60 -verbosity=0)
