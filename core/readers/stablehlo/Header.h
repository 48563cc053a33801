// What a StableHLO module and its entry point state apart from their ops.
#pragma once

#include "core/readers/xla/Module.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/IR/BuiltinOps.h>

namespace shardlens::stablehlo {

/// MLIR keeps the `<{...}>` of an op that it does not know apart from its other attributes.
mlir::DictionaryAttr attributesOf(mlir::Operation *op);

/// JAX's `result[0]['w']` becomes `result.0.w`.
std::string resultNameOf(mlir::func::FuncOp function, unsigned index);

/// In the generic form, the parts of a function can disagree with each other. Throws if they do.
void checkSignature(mlir::func::FuncOp function);

/// The numbers of devices, the meshes, and the donations that XLA's exporter puts on the module.
void importModuleHeader(mlir::ModuleOp op, xla::Module &module);

/// Donations, and the names of results.
void importInterface(mlir::func::FuncOp function, xla::Module &module);

bool holdsOnlyMeshes(mlir::ModuleOp op);
/// Makes `module` a program that does nothing, on the first of the meshes that has axes.
void importMeshesAlone(mlir::ModuleOp op, xla::Module &module);

} // namespace shardlens::stablehlo
