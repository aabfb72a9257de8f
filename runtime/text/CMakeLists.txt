find_package(PkgConfig REQUIRED)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8>=10.40)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
target_compile_definitions(PkgConfig::PCRE2 INTERFACE PCRE2_CODE_UNIT_WIDTH=8)

add_library(llmc-text SHARED
  AddedTokens.cpp
  Api.cpp
  Decoder.cpp
  Merger.cpp
  Regex.cpp
  Steps.cpp
  Tables.cpp
  Tokenizer.cpp
  Utf8.cpp)
target_include_directories(llmc-text PUBLIC ../include)
target_link_libraries(llmc-text
  PRIVATE llmc-schema PkgConfig::PCRE2 PkgConfig::UTF8PROC)
target_link_options(llmc-text PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/runtime/Exports.map
  LINKER:--no-undefined)
set_target_properties(llmc-text PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  SOVERSION ${PROJECT_VERSION_MAJOR})
