// What the operating system shows of a vendor's devices, without their library.
// linux/ and WindowsSurvey.cpp each define the surveys.

#pragma once

#include "runtime/core/Error.h"

#include <algorithm>
#include <vector>

namespace llmc::runtime {

/// As `llmc_finding`.
struct Finding {
  llmc_level level;
  const char *code;
  std::string cause;
  std::string fix;

  bool isError() const { return level == LLMC_LEVEL_ERROR; }
};

/// As `llmc_device_info`.
struct DeviceDescription {
  std::string device;
  std::string name;
  std::string architecture;
  std::string target;
  std::string driver;
  uint64_t memoryBytes = 0;
  uint64_t freeBytes = 0;
};

struct Survey {
  std::vector<DeviceDescription> devices;
  std::vector<Finding> findings;
  /// Whether the system lists all devices, so that none here means none at all.
  bool isComplete = false;

  void add(llmc_level level, const char *code, std::string cause,
           std::string fix = {}) {
    findings.push_back({level, code, std::move(cause), std::move(fix)});
  }
  bool hasError() const {
    return std::ranges::any_of(findings, &Finding::isError);
  }
};

/// `root` stands for "/". Nothing is written, and no device is opened.
Survey surveyNvidia(const std::string &root);
Survey surveyAmd(const std::string &root);
Survey surveyGaudi(const std::string &root);

} // namespace llmc::runtime
