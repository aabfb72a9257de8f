// Writes integer caches, and spreads the outliers of keys beforehand.

#pragma once

#include "compiler/codegen/Frame.h"

namespace llmc::compiler {

/// Spreading mixes each run of so many of a head's padded `dimensions`.
int64_t getSpreadSpan(int64_t dimensions);

/// Applies an orthogonal map, so that a key and a query keep their product. It
/// makes one large channel into a span of small ones, which one scale can
/// serve. `values` start at `dimension`. If they are less than a span, the
/// adjacent threads must bring the rest.
Expr spreadOutliers(const Team &team, Expr values, Expr dimension,
                    int64_t dimensions);

/// The whole of a `cache_store` kernel, for a team of one thread or one wave.
void emitCacheStore(Frame &frame, const Team &team, int64_t threads);

} // namespace llmc::compiler
