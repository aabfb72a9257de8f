add_library(llmc-containers STATIC
  containers/Checkpoint.cpp
  containers/Gguf.cpp
  containers/Safetensors.cpp)
target_link_libraries(llmc-containers PUBLIC llmc-json)
