// Windows has no device nodes or groups to get wrong: the drivers' word stands.

#include "runtime/devices/doctor/Survey.h"

namespace llmc::runtime {

Survey surveyNvidia(const std::string &) { return {}; }
Survey surveyAmd(const std::string &) { return {}; }
Survey surveyGaudi(const std::string &) { return {}; }

} // namespace llmc::runtime
