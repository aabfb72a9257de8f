find_package(nlohmann_json REQUIRED)
add_library(llmc-json STATIC support/Json.cpp)
target_link_libraries(llmc-json PUBLIC llmc-mlir nlohmann_json::nlohmann_json)

add_subdirectory(hub)
add_subdirectory(text)
add_subdirectory(frontend)
