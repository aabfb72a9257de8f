# What both the compiler and the commands need. It uses neither LLVM nor libllmc.
add_library(llmc-output-file STATIC OutputFile.cpp ${CMAKE_SYSTEM_NAME}Draft.cpp)
