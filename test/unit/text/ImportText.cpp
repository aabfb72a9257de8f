// Writes the tokenizer of a Hugging Face folder to stdout, with no model
// around.

#include "compiler/text/TextAssets.h"

#include <iostream>

int main(int argc, char **argv) try {
  if (argc != 2)
    throw std::invalid_argument("usage: llmc-import-text FOLDER");
  auto bytes = llmc::compiler::importTextFromFolder(argv[1]).tokenizer;
  std::cout.write(reinterpret_cast<const char *>(bytes.data()), bytes.size());
  return 0;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
