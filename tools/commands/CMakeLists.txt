find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(llmc-commands STATIC
  Bench.cpp
  Commands.cpp
  Doctor.cpp
  Files.cpp
  Inspect.cpp
  Logits.cpp
  Model.cpp
  Perplexity.cpp
  Profile.cpp
  Ranks.cpp
  Run.cpp
  Tokens.cpp
  ${CMAKE_SYSTEM_NAME}Process.cpp)
target_link_libraries(llmc-commands
  PUBLIC CLI11::CLI11 llmc-output-file
  PRIVATE llmc-runtime llmc-text fmt::fmt nlohmann_json::nlohmann_json
          ${CMAKE_DL_LIBS})
