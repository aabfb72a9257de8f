find_package(CURL 7.85 REQUIRED)
# LLVM's own SHA-256 counts bytes in 32 bits, and shards are larger.
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

add_library(llmc-hub STATIC
  Cache.cpp
  Download.cpp
  GgufChoices.cpp
  Http.cpp
  Hub.cpp
  Names.cpp
  Progress.cpp
  Remote.cpp
  Settings.cpp
  Snapshot.cpp
  StandIns.cpp)
target_link_libraries(llmc-hub
  PRIVATE llmc-containers CURL::libcurl OpenSSL::Crypto)
