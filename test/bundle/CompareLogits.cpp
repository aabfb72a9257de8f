// Compares two files of logits, on a machine that has no Python.

#include <cmath>
#include <cstdio>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

/// An f32 matrix as `llmc eval` writes it: version 1 of numpy's format.
struct Logits {
  explicit Logits(const std::string &path) {
    std::ifstream file(path, std::ios::binary);
    std::string header;
    std::getline(file.seekg(10), header);
    size_t shape = header.find('(');
    if (header.find("'<f4'") == std::string::npos || shape == std::string::npos)
      throw std::runtime_error(path + " holds no logits");
    size_t rows = std::stoul(header.substr(shape + 1));
    columns = std::stoul(header.substr(header.find(',', shape) + 1));
    values.resize(rows * columns);
    file.read(reinterpret_cast<char *>(values.data()),
              values.size() * sizeof(float));
    if (!file || values.empty())
      throw std::runtime_error(path + " is cut short");
  }

  size_t columns;
  std::vector<float> values;
};

/// The worst row's distance from its expected row, over that row's length.
double relativeError(const Logits &actual, const Logits &expected) {
  if (actual.columns != expected.columns ||
      actual.values.size() != expected.values.size())
    throw std::runtime_error("the shapes differ");
  double worst = 0;
  for (size_t row = 0; row < actual.values.size(); row += actual.columns) {
    double distance = 0, length = 0;
    for (size_t i = row; i < row + actual.columns; ++i) {
      double value = expected.values[i];
      distance += (actual.values[i] - value) * (actual.values[i] - value);
      length += value * value;
    }
    double error = std::sqrt(distance / length);
    if (std::isnan(error))
      return error;
    worst = std::fmax(worst, error);
  }
  return worst;
}

} // namespace

int main(int argc, char **argv) try {
  if (argc != 4) {
    std::fputs("usage: llmc-compare-logits ACTUAL EXPECTED TOLERANCE\n",
               stderr);
    return 2;
  }
  double error = relativeError(Logits(argv[1]), Logits(argv[2]));
  std::printf("%.1e\n", error);
  return error < std::stod(argv[3]) ? 0 : 1;
} catch (const std::exception &error) {
  std::fprintf(stderr, "llmc-compare-logits: %s\n", error.what());
  return 1;
}
