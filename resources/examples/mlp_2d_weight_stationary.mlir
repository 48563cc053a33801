// A two-layer MLP whose weights are split over both axes of a 2D grid, and never move.
shard.grid @devs(shape = 2x2)
func.func @f(%x: tensor<8x16xf32>, %up: tensor<16x32xf32>, %down: tensor<32x16xf32>) -> tensor<8x16xf32> {
  %s_x = shard.sharding @devs split_axes = [[], [0, 1]] : !shard.sharding
  %s_xuse = shard.sharding @devs split_axes = [[], [0]] : !shard.sharding
  %s_up = shard.sharding @devs split_axes = [[0], [1]] : !shard.sharding
  %s_hid = shard.sharding @devs split_axes = [[], [1]] : !shard.sharding
  %s_down = shard.sharding @devs split_axes = [[1], [0]] : !shard.sharding
  %s_y = shard.sharding @devs split_axes = [[], [0]] : !shard.sharding
  %s_out = shard.sharding @devs split_axes = [[], [0, 1]] : !shard.sharding
  %x0 = shard.shard %x to %s_x : tensor<8x16xf32>
  %up0 = shard.shard %up to %s_up : tensor<16x32xf32>
  %down0 = shard.shard %down to %s_down : tensor<32x16xf32>
  %zero = arith.constant 0.0 : f32
  %x1 = shard.shard %x0 to %s_xuse annotate_for_users : tensor<8x16xf32>
  %up1 = shard.shard %up0 to %s_up annotate_for_users : tensor<16x32xf32>
  %e0 = tensor.empty() : tensor<8x32xf32>
  %z0 = linalg.fill ins(%zero : f32) outs(%e0 : tensor<8x32xf32>) -> tensor<8x32xf32>
  %h = linalg.matmul ins(%x1, %up1 : tensor<8x16xf32>, tensor<16x32xf32>) outs(%z0 : tensor<8x32xf32>) -> tensor<8x32xf32>
  %h0 = shard.shard %h to %s_hid : tensor<8x32xf32>
  %e1 = tensor.empty() : tensor<8x32xf32>
  %act = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      ins(%h0 : tensor<8x32xf32>) outs(%e1 : tensor<8x32xf32>) {
  ^bb0(%v: f32, %unused: f32):
    %relu = arith.maximumf %v, %zero : f32
    linalg.yield %relu : f32
  } -> tensor<8x32xf32>
  %act1 = shard.shard %act to %s_hid annotate_for_users : tensor<8x32xf32>
  %down1 = shard.shard %down0 to %s_down annotate_for_users : tensor<32x16xf32>
  %e2 = tensor.empty() : tensor<8x16xf32>
  %z2 = linalg.fill ins(%zero : f32) outs(%e2 : tensor<8x16xf32>) -> tensor<8x16xf32>
  %y = linalg.matmul ins(%act1, %down1 : tensor<8x32xf32>, tensor<32x16xf32>) outs(%z2 : tensor<8x16xf32>) -> tensor<8x16xf32>
  %y0 = shard.shard %y to %s_y : tensor<8x16xf32>
  %out = shard.shard %y0 to %s_out annotate_for_users : tensor<8x16xf32>
  return %out : tensor<8x16xf32>
}
