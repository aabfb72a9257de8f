find_package(PkgConfig REQUIRED)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8>=10.40)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
target_compile_definitions(PkgConfig::PCRE2 INTERFACE PCRE2_CODE_UNIT_WIDTH=8)
if(WIN32)
  target_compile_definitions(PkgConfig::PCRE2 INTERFACE PCRE2_STATIC)
  target_compile_definitions(PkgConfig::UTF8PROC INTERFACE UTF8PROC_STATIC)
endif()

add_library(llmc-text-objects OBJECT
  AddedTokens.cpp
  Api.cpp
  Decoder.cpp
  Merger.cpp
  Regex.cpp
  Steps.cpp
  Tables.cpp
  Tokenizer.cpp
  Utf8.cpp)
target_link_libraries(llmc-text-objects
  PRIVATE llmc-schema PkgConfig::PCRE2 PkgConfig::UTF8PROC)

llmc_runtime_library(llmc-text NAME llmc-text HEADERS text.h
  DESCRIPTION "Tokenizes text for models that llmc compiled"
  NEEDS pcre2-8 utf8proc)
