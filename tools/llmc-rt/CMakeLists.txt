add_executable(llmc-rt Main.cpp)
target_link_libraries(llmc-rt PRIVATE llmc-commands)
