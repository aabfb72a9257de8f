add_subdirectory(commands)
add_subdirectory(llmc-rt)
