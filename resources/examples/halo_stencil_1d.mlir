// One step of a three-point stencil, written for one device: 8 cells, and a halo cell on each side.
shard.grid @line(shape = 4)
func.func @f(%u: tensor<10xf32>) -> tensor<8xf32> {
  %fresh = shard.update_halo %u on @line split_axes = [[0]] halo_sizes = [1, 1] : tensor<10xf32>
  %weights = arith.constant dense<[0.25, 0.5, 0.25]> : tensor<3xf32>
  %zeros = arith.constant dense<0.0> : tensor<8xf32>
  %next = linalg.conv_1d ins(%fresh, %weights : tensor<10xf32>, tensor<3xf32>) outs(%zeros : tensor<8xf32>) -> tensor<8xf32>
  return %next : tensor<8xf32>
}
