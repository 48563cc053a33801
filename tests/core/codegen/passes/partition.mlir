// RUN: shardlens opt %s --shardlens-partition | FileCheck %s
// RUN: shardlens lower %s --function gathers_both --grid 4x2 --set 'x=[x:(2)2, -]' --to partitioned | FileCheck %s --check-prefix=PARTS

shard.grid @plane(shape = 2x2)

// CHECK-LABEL: func.func @swap_axes
// CHECK-NEXT: "shardlens.permute"(%arg0) <{grid = @plane, sources = array<i64: 0, 2, 1, 3>}>
func.func @swap_axes(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %from = shard.sharding @plane split_axes = [[0], [1]] : !shard.sharding
  %to = shard.sharding @plane split_axes = [[1], [0]] : !shard.sharding
  %0 = shard.shard %x to %from : tensor<8x8xf32>
  %1 = shard.shard %0 to %to annotate_for_users : tensor<8x8xf32>
  return %1 : tensor<8x8xf32>
}

// CHECK-LABEL: func.func @gains_a_halo
// CHECK: tensor.insert_slice %arg0 into %{{.*}}[1, 0] [4, 8]
// CHECK-NEXT: shard.update_halo %{{.*}} on @plane split_axes = {{\[\[}}0], []] halo_sizes = [1, 2]
func.func @gains_a_halo(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %from = shard.sharding @plane split_axes = [[0]] : !shard.sharding
  %to = shard.sharding @plane split_axes = [[0]] halo_sizes = [1, 2] : !shard.sharding
  %0 = shard.shard %x to %from : tensor<8x8xf32>
  %1 = shard.shard %0 to %to annotate_for_users : tensor<8x8xf32>
  return %1 : tensor<8x8xf32>
}

// Two dimensions are gathered by one op, and the blocks then put in their places.
// CHECK-LABEL: func.func @gathers_both
// CHECK: shard.all_gather {{.*}} : tensor<4x3xf32> -> tensor<16x3xf32>
// CHECK: scf.for {{.*}} -> (tensor<8x6xf32>)
// Parts of an axis become the axes of a further grid.
// PARTS: shard.grid @plane_2x2x2(shape = 2x2x2)
// PARTS: shard.all_gather {{.*}} on @plane_2x2x2 grid_axes = [1]
func.func @gathers_both(%x: tensor<8x6xf32>) -> tensor<8x6xf32> {
  %from = shard.sharding @plane split_axes = [[0], [1]] : !shard.sharding
  %to = shard.sharding @plane split_axes = [[]] : !shard.sharding
  %0 = shard.shard %x to %from : tensor<8x6xf32>
  %1 = shard.shard %0 to %to annotate_for_users : tensor<8x6xf32>
  return %1 : tensor<8x6xf32>
}
