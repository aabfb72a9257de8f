# This folder is also a project of its own, which finds an installed llmc.
cmake_minimum_required(VERSION 3.16)
project(llmc-examples LANGUAGES C CXX)

if(NOT TARGET llmc::llmc)
  find_package(llmc 0.1 REQUIRED)
endif()

add_executable(llmc-example-generate generate.c)
target_link_libraries(llmc-example-generate PRIVATE llmc::llmc llmc::llmc-text)
set_target_properties(llmc-example-generate PROPERTIES
  C_STANDARD 99
  C_EXTENSIONS OFF)

add_executable(llmc-example-score score.cpp)
target_link_libraries(llmc-example-score PRIVATE llmc::llmc llmc::llmc-text)
target_compile_features(llmc-example-score PRIVATE cxx_std_14)
