// C += A * B on 4 devices. The contracted dimension is split, so each device computes a part of the
// sum, and the result is wanted by rows. LLVM emits all_reduce and then all_slice; one reduce_scatter
// moves half as much.
shard.grid @line(shape = 4)
func.func @f(%a: tensor<16x32xf32>, %b: tensor<32x24xf32>, %c: tensor<16x24xf32>) -> tensor<16x24xf32> {
  %rows = shard.sharding @line split_axes = [[0]] : !shard.sharding
  %cols = shard.sharding @line split_axes = [[], [0]] : !shard.sharding
  %whole = shard.sharding @line split_axes = [[]] : !shard.sharding
  %a0 = shard.shard %a to %cols : tensor<16x32xf32>
  %b0 = shard.shard %b to %rows : tensor<32x24xf32>
  %c0 = shard.shard %c to %whole : tensor<16x24xf32>
  %sum = linalg.matmul ins(%a0, %b0 : tensor<16x32xf32>, tensor<32x24xf32>) outs(%c0 : tensor<16x24xf32>) -> tensor<16x24xf32>
  %sum0 = shard.shard %sum to %whole : tensor<16x24xf32>
  %out = shard.shard %sum0 to %rows annotate_for_users : tensor<16x24xf32>
  return %out : tensor<16x24xf32>
}
