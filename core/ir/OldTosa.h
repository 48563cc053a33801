// Programs in the mesh dialect were often written with tosa, whose ops have changed since.
#pragma once

#include <mlir/IR/BuiltinOps.h>

namespace shardlens::ir {

/// Gives `tosa.matmul`, `mul`, `negate`, `reshape` and `transpose` of LLVM 19 and 20 the operands
/// and attributes that they have now. The module need not have been verified.
void upgradeOldTosa(mlir::ModuleOp module);

} // namespace shardlens::ir
