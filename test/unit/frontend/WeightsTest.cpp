// Reading weights: as stored, transposed and quantized.

#include "test/unit/frontend/Fixture.h"

#include <numeric>
#include <random>

namespace llmc::compiler::test {
namespace {

using testing::ElementsAre;

std::string getFormat(std::string_view code, std::string_view scale = "f16",
                      int group = 32) {
  return fmt::format("{}, scales [<{} per [1, {}]>]", code, scale, group);
}

/// The values of a row of signed codes with one scale for each group.
template <typename Scale = _Float16>
std::vector<float> dequantize(const MatrixRow &row, size_t group = 32) {
  EXPECT_EQ(row.factors.at(0).size(),
            llvm::divideCeil(row.codes.size(), group) * sizeof(Scale));
  std::vector<float> values;
  for (auto [i, code] : llvm::enumerate(row.codes)) {
    Scale scale;
    std::memcpy(&scale, &row.factors[0].at(i / group * sizeof scale),
                sizeof scale);
    values.push_back(static_cast<float>(scale) * static_cast<int8_t>(code));
  }
  return values;
}

double getSquaredError(llvm::ArrayRef<float> values,
                       llvm::ArrayRef<float> expected) {
  double sum = 0;
  for (auto [value, exact] : llvm::zip_equal(values, expected))
    sum += (value - exact) * (value - exact);
  return sum;
}

std::vector<float> getNormal(size_t count) {
  std::mt19937 random(count);
  std::normal_distribution<float> normal(0, 0.05F);
  std::vector<float> values(count);
  std::ranges::generate(values, [&] { return normal(random); });
  return values;
}

class Reading : public Fixture {
protected:
  /// Imports a model that reads the tensor "w" as a matrix, and "v" if `vector`
  /// gives its attributes and type.
  void open(const Tensors &tensors, int64_t rows, int64_t columns,
            const std::string &format, const std::string &attributes = "",
            const std::string &vector = "") {
    fs::path checkpoint =
        tensors.at("w").type.find('Q') == std::string::npos
            ? write("w.safetensors", encodeSafetensors(tensors))
            : write("w.gguf", encodeGguf(json::object(), tensors));
    constexpr std::string_view text = R"(
      !matrix = !llm.matrix<{1} x {2}, #llm.quant<{3}>>
      llm.model "m" context 8 checkpoint "{0}" {{
        %w = llm.weight "w" {{{4}}} : !matrix
        {5}
        %tokens = llm.input tokens
        %x = llm.embed %w[%tokens] : !matrix -> tensor<?x{2}xf32>
        llm.output %x : tensor<?x{2}xf32>
      }})";
    model = import(write(
        "model.mlir",
        fmt::format(text, checkpoint.filename().string(), rows, columns, format,
                    attributes,
                    vector.empty() ? "" : "%v = llm.weight \"v\" " + vector)));
    reader = model.weights->openMatrix(getOps<llm::WeightOp>(model).front());
  }

  MatrixRow read(int64_t row) const {
    MatrixRow result;
    reader->read(row, result);
    return result;
  }

  MatrixRow quantize(const std::vector<float> &values,
                     const std::string &format) {
    int64_t columns = std::ssize(values);
    open({{"w", {{1, columns}, toBytes(values)}}}, 1, columns, format);
    return read(0);
  }

  ImportedModel model;
  std::unique_ptr<MatrixReader> reader;
};

TEST_F(Reading, WidensEverySixteenBitFloat) {
  std::vector<uint16_t> bits(1 << 16);
  std::iota(bits.begin(), bits.end(), 0);
  for (auto [type, semantics] : {std::pair("F16", &llvm::APFloat::IEEEhalf()),
                                 std::pair("BF16", &llvm::APFloat::BFloat())}) {
    open({{"w", {{1, 1}}}, {"v", {{1 << 16}, toBytes(bits), type}}}, 1, 1,
         "f32", "", ": tensor<65536xf32>");
    std::vector<float> expected;
    expected.reserve(bits.size());
    for (uint16_t pattern : bits)
      expected.push_back(
          llvm::APFloat(*semantics, llvm::APInt(16, pattern)).convertToFloat());
    auto isSame = [](float a, float b) {
      return a == b || (std::isnan(a) && std::isnan(b));
    };
    EXPECT_TRUE(std::ranges::equal(
        model.weights->readVector(getOps<llm::WeightOp>(model).back()),
        expected, isSame));
  }
}

TEST_F(Reading, TransposesInAnyOrderOfRows) {
  for (uint16_t start : {0, 1000}) {
    std::vector<uint16_t> stored(3 * 70);
    std::iota(stored.begin(), stored.end(), start);
    open({{"w", {{3, 70}, toBytes(stored), "F16"}}}, 70, 3, "f16",
         "transposed");
    for (int row : {0, 69, 31, 32, 64, 1})
      EXPECT_EQ(toBytes(read(row).codes),
                toBytes<uint16_t>(
                    {stored[row], stored[70 + row], stored[140 + row]}));
  }
}

TEST_F(Reading, GivesQ40AsSignedCodes) {
  std::string block = toBytes<_Float16>({0.5}) + "\xf0" + std::string(15, 0x78);
  open({{"w", {{1, 32}, block, "Q4_0"}}}, 1, 32, getFormat("si4"));
  std::vector<float> values = dequantize(read(0));
  EXPECT_THAT((std::array{values[0], values[1], values[16], values[17]}),
              ElementsAre(-4, 0, 3.5, -0.5));
}

TEST_F(Reading, RefusesWhatDoesNotFit) {
  Tensors floats = {{"w", {{4, 32}}}, {"v", {{4}}}};
  Tensors blocks = {{"w", {{32, 32}, std::string(32 * 18, 0), "Q4_0"}}};
  auto misfit = failsWith("does not give");
  EXPECT_THAT([&] { open(floats, 5, 32, "f32"); }, misfit);
  EXPECT_THAT([&] { open(floats, 4, 16, "f32"); }, misfit);
  EXPECT_THAT([&] { open(floats, 2, 32, "f32", "first_row = 3"); }, misfit);
  EXPECT_THAT([&] { open(floats, 4, 32, "f32", "transposed"); }, misfit);
  EXPECT_THAT([&] { open(blocks, 32, 32, getFormat("si4"), "transposed"); },
              misfit);
  EXPECT_THAT([&] { open(floats, 4, 32, "f32", "", ": tensor<8xf32>"); },
              misfit);
  EXPECT_NO_THROW(open(floats, 2, 32, "f32", "first_row = 2",
                       "{repeat = 2} : tensor<8xf32>"));

  auto unconverted = failsWith("cannot be read as");
  EXPECT_THAT([&] { open(floats, 4, 32, "f16"); }, unconverted);
  EXPECT_THAT([&] { open(floats, 4, 32, getFormat("ui4")); }, unconverted);
  EXPECT_THAT([&] { open(blocks, 32, 32, getFormat("si8")); }, unconverted);
  EXPECT_THAT(
      [&] {
        open({{"w", {{1, 256}, std::string(66, 0), "IQ2_XXS"}}}, 1, 256, "f32");
      },
      failsWith("stored as IQ2_XXS"));
}

TEST_F(Reading, Int4UsesAllSixteenCodesWithEitherSign) {
  for (float scale : {0.25F, -0.25F}) {
    std::vector<float> values;
    values.reserve(32);
    for (int i = 0; i < 32; ++i)
      values.push_back(scale * static_cast<float>(i % 16 - 8));
    EXPECT_EQ(dequantize(quantize(values, getFormat("si4"))), values);
  }
}

TEST_F(Reading, Int4BeatsScalingByThePeak) {
  std::vector<float> values = getNormal(4096), plain;
  for (size_t first = 0; first < values.size(); first += 32) {
    std::span group(&values[first], 32);
    float scale =
        std::ranges::max(group, {}, [](float x) { return std::abs(x); }) / -8;
    for (float value : group)
      plain.push_back(scale * std::min(std::round(value / scale), 7.0F));
  }
  EXPECT_LT(
      getSquaredError(dequantize(quantize(values, getFormat("si4"))), values),
      0.93 * getSquaredError(plain, values));
}

TEST_F(Reading, Int8IsWithinHalfAStepInAShortLastGroup) {
  // The search spends at least 112 steps on a group's largest weight.
  std::vector<float> values = getNormal(172);
  values.back() = -1.12F;
  MatrixRow row = quantize(values, getFormat("si8", "f32", 48));
  EXPECT_THAT(dequantize<float>(row, 48),
              testing::Pointwise(testing::FloatNear(0.0051F), values));
}

TEST_F(Reading, QuantizesZerosAndRefusesWhatIsNotFinite) {
  for (const char *code : {"si4", "si8"}) {
    for (float tiny : {0.0F, 1e-20F, 1e-44F})
      EXPECT_THAT(dequantize(quantize({tiny, 0}, getFormat(code))),
                  ElementsAre(0, 0));
    for (float bad : {NAN, INFINITY, -INFINITY, 1e30F})
      EXPECT_THAT([&] { quantize({1, bad, 2}, getFormat(code)); },
                  failsWith("cannot quantize tensor \"w\""));
  }
}

} // namespace
} // namespace llmc::compiler::test
