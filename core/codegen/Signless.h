// Arith takes only signless integers, so values of other integer types are cast around its ops.
#pragma once

#include <mlir/IR/Builders.h>
#include <mlir/IR/BuiltinOps.h>

namespace shardlens::codegen {

/// Any type but an integer stays as it is.
inline mlir::Type signlessOf(mlir::Type type) {
  return type.isInteger() ? mlir::IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth())
                          : type;
}

/// The same bits under another type, which LLVM does not tell from the old one.
inline mlir::Value retyped(mlir::OpBuilder &builder, mlir::Value value, mlir::Type type) {
  if (value.getType() == type) {
    return value;
  }
  return mlir::UnrealizedConversionCastOp::create(builder, value.getLoc(), type, value)
      .getResult(0);
}

} // namespace shardlens::codegen
