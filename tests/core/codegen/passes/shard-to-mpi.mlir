// RUN: shardlens opt %s --shardlens-shard-to-mpi --canonicalize --cse --split-input-file --verify-diagnostics | FileCheck %s

shard.grid @g(shape = 2x3x4)

// CHECK-LABEL: func.func @reordered_axes
// CHECK: %[[GROUP:.*]] = shardlens.comm_along [4, 1, 2, 12]
// CHECK: mpi.allreduce(%{{.*}}, %{{.*}}, MPI_MAX, %[[GROUP]])
func.func @reordered_axes(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = shard.all_reduce %x on @g grid_axes = [2, 0] reduction = max : tensor<8xf32> -> tensor<8xf32>
  return %0 : tensor<8xf32>
}

// The dialect calls these pure, but neither may be dropped.
// CHECK-LABEL: func.func @on_buffers_with_unused_results
// CHECK: shardlens.allreduce({{.*}}) "average"
// CHECK: shardlens.sendrecv
// CHECK: shardlens.sendrecv
func.func @on_buffers_with_unused_results(%x: memref<8xf32>) {
  %0 = shard.all_reduce %x on @g grid_axes = [1] reduction = average : memref<8xf32> -> memref<8xf32>
  %1 = shard.update_halo %x on @g split_axes = [[1]] halo_sizes = [1, 1] : memref<8xf32>
  return
}

// -----

shard.grid @g(shape = 2)
func.func @wide_halo(%x: tensor<5xf32>) -> tensor<5xf32> {
  // expected-error @below {{a halo of 2 is wider than the device's own part}}
  %0 = shard.update_halo %x on @g split_axes = [[0]] halo_sizes = [2, 2] : tensor<5xf32>
  return %0 : tensor<5xf32>
}

// -----

shard.grid @g(shape = 2)
func.func @block_outside(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{has a block that lies outside its tensor}}
  %0 = "shardlens.exchange"(%x) <{grid = @g, blocks = [array<i64: 0, 1, 2, 0, 3>]}> : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

shard.grid @g(shape = 4)
func.func @too_few_sources(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{this does not fit a grid of 4 devices}}
  %0 = "shardlens.permute"(%x) <{grid = @g, sources = array<i64: 1, 0>}> : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

// CHECK-LABEL: func.func @open_size
// CHECK: shardlens.call "shardlensCheckDivides"
shard.grid @g(shape = 4)
func.func @open_size(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = shard.all_slice %x on @g grid_axes = [0] slice_axis = 0 : tensor<?xf32> -> tensor<?xf32>
  return %0 : tensor<?xf32>
}
