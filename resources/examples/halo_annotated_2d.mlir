// A 2D field in tiles. The second annotation gives each tile a halo of one cell, which its neighbours
// must send.
shard.grid @plane(shape = 2x2)
func.func @f(%u: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %tiles = shard.sharding @plane split_axes = [[0], [1]] : !shard.sharding
  %padded = shard.sharding @plane split_axes = [[0], [1]] halo_sizes = [1, 1, 1, 1] : !shard.sharding
  %u0 = shard.shard %u to %tiles : tensor<16x16xf32>
  %u1 = shard.shard %u0 to %padded annotate_for_users : tensor<16x16xf32>
  return %u1 : tensor<16x16xf32>
}
