// The TPU computation of a module, and what the code around it says of its shardings.
#pragma once

#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/IR/BuiltinOps.h>

namespace shardlens::tensorflow {

struct StatedSharding {
  /// What `decodeOpSharding` takes. Null if nothing is stated.
  mlir::StringAttr text;
  /// The op that states it.
  mlir::Operation *op = nullptr;
};

struct Launch {
  mlir::func::FuncOp function;
  /// The `tf_device.cluster_func` that runs it, or null.
  mlir::Operation *cluster = nullptr;

  /// That of the launch's operand, which may be better known than the function's. May be null.
  mlir::Type typeOfArgument(unsigned index) const;
  StatedSharding shardingOfArgument(unsigned index) const;
  StatedSharding shardingOfResult(unsigned index) const;
  /// The number of the result that reuses the argument's memory. It need not exist.
  std::optional<unsigned> resultAliasedTo(unsigned argument) const;
  /// Whether the launch asks for SPMD partitioning. True if there is no launch.
  bool usesSpmd() const;
  /// How many devices the launch asks for; 1 if it does not say.
  int64_t cores() const;
};

/// `name` may be that of the computation, or of a function that launches one.
Launch findLaunch(mlir::ModuleOp module, std::string_view name);

/// From the op's `_XlaShardingV2`, `_XlaSharding`, `mhlo.sharding` or `sharding`.
StatedSharding shardingOn(mlir::Operation *op);

/// The function that the op's attribute names, or null if there is none with a body.
mlir::func::FuncOp functionNamedBy(mlir::Operation *op, llvm::StringRef attribute,
                                   mlir::SymbolTableCollection &symbols);

/// The rank of a tiled sharding that an unranked value is given further on, or else 0.
int64_t rankSuggestedFor(mlir::Value value, mlir::SymbolTableCollection &symbols);

} // namespace shardlens::tensorflow
