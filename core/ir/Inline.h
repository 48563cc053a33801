// Brings a function and all that it calls into one piece.
#pragma once

#include "core/ir/Prepare.h"

namespace shardlens::ir {

/// Inlines each call of a function with a body, and fills in names and call paths. Throws
/// InputError for recursion, for a function of several blocks, and past the limit on ops.
void inlineCalls(PreparedFunction &prepared);

} // namespace shardlens::ir
