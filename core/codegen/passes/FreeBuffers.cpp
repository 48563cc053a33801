// Frees each buffer whose life is plain to see, just after its last use.
//
// LLVM's deallocation handles the rest: buffers that pass through loops, branches and returns. Its
// time grows with the square of the number of buffers that it is left with.
#include "core/codegen/passes/Passes.h"

#include <mlir/Dialect/Bufferization/IR/Bufferization.h>
#include <mlir/Dialect/Linalg/IR/Linalg.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>

namespace shardlens::codegen {
namespace {

using namespace mlir;

/// Whether the op is done with its buffers when it ends, and passes none on.
bool onlyAccesses(Operation *op) {
  return isa<linalg::LinalgOp, ops::CallOp, memref::CopyOp, memref::DimOp, memref::LoadOp,
             memref::StoreOp>(op);
}

/// The last op of the buffer's block that uses it or a view of it. Null if it may live on.
Operation *lastUserOf(memref::AllocOp allocation) {
  Operation *last = allocation;
  for (SmallVector<Value> views{allocation}; !views.empty();) {
    for (Operation *user : views.pop_back_val().getUsers()) {
      const bool isView = isa<ViewLikeOpInterface>(user);
      Operation *ancestor = allocation->getBlock()->findAncestorOpInBlock(*user);
      if (ancestor == nullptr || !(isView || onlyAccesses(user))) {
        return nullptr;
      }
      if (isView) {
        views.push_back(cast<ViewLikeOpInterface>(user).getViewDest());
      }
      last = last->isBeforeInBlock(ancestor) ? ancestor : last;
    }
  }
  return last;
}

struct FreeBuffers : ModulePass<FreeBuffers> {
  static constexpr StringLiteral kArgument = "shardlens-free-buffers";
  static constexpr StringLiteral kDescription = "Free the buffers that never leave their block";

  void runOnOperation() override {
    // A new op would have its block numbered again, so all are found before any is made.
    SmallVector<std::pair<memref::AllocOp, Operation *>> lives;
    getOperation().walk([&](memref::AllocOp allocation) {
      if (Operation *last = lastUserOf(allocation)) {
        lives.emplace_back(allocation, last);
      }
    });
    OpBuilder builder(&getContext());
    for (auto [allocation, last] : lives) {
      allocation->setAttr(bufferization::BufferizationDialect::kManualDeallocation,
                          builder.getUnitAttr());
      builder.setInsertionPointAfter(last);
      ops::FreeOp::create(builder, allocation.getLoc(), allocation);
    }
  }
};

} // namespace

void registerFreeBuffers() {
  PassRegistration<FreeBuffers>();
}

} // namespace shardlens::codegen
