// Finds the options that would make a model fit.

#pragma once

#include "compiler/driver/Fitter.h"

namespace llmc::compiler {

/// `failed` is what `fitter` gave for `options`. Each remedy changes one thing,
/// and is kept only if `fitter` then gives a plan that fits.
std::vector<Remedy> findRemedies(Fitter &fitter, const CompileOptions &options,
                                 const MemoryPlan &failed);

} // namespace llmc::compiler
