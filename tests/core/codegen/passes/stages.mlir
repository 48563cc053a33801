// RUN: shardlens opt %s --shardlens-propagate | FileCheck %s --check-prefix=PROPAGATED
// RUN: shardlens opt %s --shardlens-partition | FileCheck %s --check-prefix=PARTITIONED
// The propagated stage states all that was decided, and LLVM's own tool takes the partitioned one.
// RUN: shardlens lower %s --to propagated | shardlens lower - --to partitioned | mlir-opt | FileCheck %s --check-prefix=PARTITIONED
// RUN: shardlens lower %s --to simplified | shardlens analyze - --json - | FileCheck %s --check-prefix=REPORT
// RUN: shardlens analyze %s --json - | FileCheck %s --check-prefix=REPORT
// RUN: shardlens lower %s --to mpi | FileCheck %s --check-prefix=MPI
// RUN: shardlens lower %s --to llvm | FileCheck %s --check-prefix=LLVM
// The printed pipelines are the real ones.
// RUN: shardlens lower %s --to mpi --print-pipeline | sed -n 's/^mpi: /--pass-pipeline="/; s/cse,canonicalize)$/&"/p' > %t.options
// RUN: shardlens lower %s --to simplified | shardlens opt - @%t.options | grep . > %t.stepwise
// RUN: shardlens lower %s --to mpi | diff - %t.stepwise

// PROPAGATED: %[[PRODUCT:.*]] = linalg.matmul
// PROPAGATED-NEXT: %[[ROWS:.*]] = shard.sharding @line split_axes = {{\[\[}}0], []]
// PROPAGATED-NEXT: shard.shard %[[PRODUCT]] to %[[ROWS]]

// PARTITIONED: func.func @f(%{{.*}}: tensor<16x8xf32>, %{{.*}}: tensor<8x24xf32>) -> tensor<4x24xf32>
// PARTITIONED: %[[PART:.*]] = linalg.matmul
// PARTITIONED-NEXT: shard.reduce_scatter %[[PART]] on @line grid_axes = [0] scatter_axis = 0

// REPORT: "collectives"
// REPORT: "kind": "reduce_scatter"
// REPORT: "received_bytes": 1152

// MPI: shardlens.multiply({{.*}}overwrite = true
// MPI: %[[GROUP:.*]] = shardlens.comm_along [4, 1]
// MPI-NEXT: shardlens.reduce_scatter_block(%{{.*}}, %{{.*}}, %[[GROUP]]) "sum" dim 0

// LLVM: define {{.*}} @shardlens_entry_f(
// LLVM: call void @shardlensMultiply(
// LLVM: call void @shardlensReduceScatterBlock(
// LLVM: call void @_mlir_memref_to_llvm_free(

shard.grid @line(shape = 4)
func.func @f(%a: tensor<16x32xf32>, %b: tensor<32x24xf32>) -> tensor<16x24xf32> {
  %rows = shard.sharding @line split_axes = [[0]] : !shard.sharding
  %columns = shard.sharding @line split_axes = [[], [0]] : !shard.sharding
  %a0 = shard.shard %a to %columns : tensor<16x32xf32>
  %b0 = shard.shard %b to %rows : tensor<32x24xf32>
  %zeros = arith.constant dense<0.0> : tensor<16x24xf32>
  %p = linalg.matmul ins(%a0, %b0 : tensor<16x32xf32>, tensor<32x24xf32>) outs(%zeros : tensor<16x24xf32>) -> tensor<16x24xf32>
  %r = shard.shard %p to %rows : tensor<16x24xf32>
  return %r : tensor<16x24xf32>
}
