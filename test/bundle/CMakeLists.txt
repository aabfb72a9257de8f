add_executable(llmc-compare-logits CompareLogits.cpp)
