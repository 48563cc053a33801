// Just enough of the stablehlo, mhlo, chlo and sdy dialects for upstream MLIR to parse them.
#pragma once

namespace mlir {
class MLIRContext;
} // namespace mlir

namespace shardlens::stablehlo {

void loadDialects(mlir::MLIRContext &context);

} // namespace shardlens::stablehlo
