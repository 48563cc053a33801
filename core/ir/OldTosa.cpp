#include "core/ir/OldTosa.h"

#include <mlir/Dialect/Tosa/IR/TosaOps.h>
#include <mlir/Dialect/Tosa/Utils/ConversionUtils.h>
#include <mlir/IR/TypeUtilities.h>

namespace shardlens::ir {
namespace {

namespace tosa = mlir::tosa;

void appendOperand(mlir::Operation *op, mlir::Value operand) {
  op->insertOperands(op->getNumOperands(), operand);
}

void appendConstant(mlir::Operation *op, mlir::TypedAttr element) {
  mlir::OpBuilder builder(op);
  const auto type = mlir::RankedTensorType::get({1}, element.getType());
  appendOperand(op, tosa::ConstOp::create(builder, op->getLoc(), type,
                                          mlir::DenseElementsAttr::get(type, element)));
}

/// One for each of `tensors`. Quantised ops, whose zero points were attributes, are left alone.
void appendZeroPoints(mlir::Operation *op, llvm::ArrayRef<mlir::Value> tensors) {
  for (const mlir::Value tensor : tensors) {
    const mlir::Type element = mlir::getElementTypeOrSelf(tensor);
    if (element.isIntOrFloat() && !op->hasAttr("quantization_info")) {
      appendConstant(op, mlir::Builder(op->getContext()).getZeroAttr(element));
    }
  }
}

void upgradeTranspose(tosa::TransposeOp op) {
  mlir::Operation *maker = op->getOperand(1).getDefiningOp();
  const auto order = maker ? maker->getAttrOfType<mlir::DenseIntElementsAttr>(
                                 mlir::isa<tosa::ConstOp>(maker) ? "values" : "value")
                           : nullptr;
  if (!order || order.isSplat()) {
    return;
  }
  llvm::SmallVector<int32_t> dims;
  for (const llvm::APInt &dim : order) {
    dims.push_back(static_cast<int32_t>(dim.getLimitedValue(INT32_MAX)));
  }
  op.setPerms(dims);
  op->eraseOperand(1);
}

void upgrade(mlir::Operation *op) {
  const unsigned operands = op->getNumOperands();
  mlir::OpBuilder builder(op);
  if (mlir::isa<tosa::MatMulOp>(op) && operands == 2) {
    appendZeroPoints(op, {op->getOperand(0), op->getOperand(1)});
  } else if (mlir::isa<tosa::NegateOp>(op) && operands == 1) {
    appendZeroPoints(op, {op->getOperand(0), op->getOperand(0)});
  } else if (mlir::isa<tosa::MulOp>(op) && operands == 2) {
    const auto shift = mlir::dyn_cast_if_present<mlir::IntegerAttr>(op->removeAttr("shift"));
    appendConstant(op, shift ? shift : builder.getI8IntegerAttr(0));
  } else if (mlir::isa<tosa::TransposeOp>(op) && operands == 2) {
    upgradeTranspose(mlir::cast<tosa::TransposeOp>(op));
  } else if (const auto shape = op->getAttrOfType<mlir::DenseI64ArrayAttr>("new_shape");
             shape && mlir::isa<tosa::ReshapeOp>(op) && operands == 1) {
    op->removeAttr("new_shape");
    mlir::ImplicitLocOpBuilder located(op->getLoc(), builder);
    appendOperand(op, tosa::getTosaConstShape(located, shape.asArrayRef()));
  }
}

} // namespace

void upgradeOldTosa(mlir::ModuleOp module) {
  module.walk([](mlir::Operation *op) {
    if (mlir::isa_and_present<tosa::TosaDialect>(op->getDialect())) {
      upgrade(op);
    }
  });
}

} // namespace shardlens::ir
