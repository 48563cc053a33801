// RUN: shardlens opt %s --shardlens-simplify | FileCheck %s

shard.grid @g(shape = 2x2)

// CHECK-LABEL: func.func @reduce_then_slice
// CHECK-NEXT: shard.reduce_scatter %arg0 on @g grid_axes = [1] reduction = max scatter_axis = 1 : tensor<?x8xf16> -> tensor<?x4xf32>
// CHECK-NEXT: return
func.func @reduce_then_slice(%x: tensor<?x8xf16>) -> tensor<?x4xf32> {
  %0 = shard.all_reduce %x on @g grid_axes = [1] reduction = max : tensor<?x8xf16> -> tensor<?x8xf32>
  %1 = shard.all_slice %0 on @g grid_axes = [1] slice_axis = 1 : tensor<?x8xf32> -> tensor<?x4xf32>
  return %1 : tensor<?x4xf32>
}

// CHECK-LABEL: func.func @other_axes
// CHECK-NEXT: shard.all_reduce
// CHECK-NEXT: shard.all_slice
func.func @other_axes(%x: tensor<8xf32>) -> tensor<4xf32> {
  %0 = shard.all_reduce %x on @g grid_axes = [0] : tensor<8xf32> -> tensor<8xf32>
  %1 = shard.all_slice %0 on @g grid_axes = [1] slice_axis = 0 : tensor<8xf32> -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// CHECK-LABEL: func.func @sum_of_sums
// CHECK-NEXT: %[[SUM:.*]] = arith.addf %arg0, %arg1
// CHECK-NEXT: shard.all_reduce %[[SUM]]
// CHECK-NEXT: return
func.func @sum_of_sums(%x: tensor<8xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %0 = shard.all_reduce %x on @g grid_axes = [0] : tensor<8xf32> -> tensor<8xf32>
  %1 = shard.all_reduce %y on @g grid_axes = [0] : tensor<8xf32> -> tensor<8xf32>
  %2 = arith.addf %0, %1 : tensor<8xf32>
  return %2 : tensor<8xf32>
}
