// Makes the loops and branches of other dialects those of scf, which are the ones a Program has.
#pragma once

#include "core/ir/Prepare.h"

namespace shardlens::ir {

/// Rewrites `tosa.cond_if`, `tosa.while_loop`, `affine.for`, `affine.if` and `scf.forall`. Values
/// keep their names.
void lowerControlFlow(PreparedFunction &prepared);

} // namespace shardlens::ir
