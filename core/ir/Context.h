// The MLIR context that all of Shardlens uses.
#pragma once

#include <memory>

namespace mlir {
class DialectRegistry;
class MLIRContext;
} // namespace mlir

namespace shardlens::ir {

/// All of LLVM's dialects with their interface models, but not its extensions or passes.
void registerDialects(mlir::DialectRegistry &registry);

/// A single-threaded context, which loads a dialect only when it is first named. Add others with
/// `appendDialectRegistry` or `loadDialect`, before parsing. Ops of unknown dialects may be
/// written in the generic form.
std::unique_ptr<mlir::MLIRContext> makeContext();

} // namespace shardlens::ir
