find_package(benchmark REQUIRED)

add_executable(llmc-kernel-bench KernelBench.cpp)
target_link_libraries(llmc-kernel-bench PRIVATE
  benchmark::benchmark llmc-driver llmc-runtime llmc-targets)
