// Attention with its heads split over the devices. It needs no communication.
#all = affine_map<(h, i, j) -> (h, i, j)>
#row = affine_map<(h, i, j) -> (h, i)>
shard.grid @line(shape = 2)
func.func @f(%q: tensor<4x8x6xf32>, %k: tensor<4x8x6xf32>, %v: tensor<4x8x6xf32>) -> tensor<4x8x6xf32> {
  %heads = shard.sharding @line split_axes = [[0]] : !shard.sharding
  %q0 = shard.shard %q to %heads : tensor<4x8x6xf32>
  %k0 = shard.shard %k to %heads : tensor<4x8x6xf32>
  %v0 = shard.shard %v to %heads : tensor<4x8x6xf32>
  %zero = arith.constant 0.0 : f32
  %low = arith.constant -1.0e30 : f32
  %e0 = tensor.empty() : tensor<4x6x8xf32>
  %kt = linalg.transpose ins(%k0 : tensor<4x8x6xf32>) outs(%e0 : tensor<4x6x8xf32>) permutation = [0, 2, 1]
  %e1 = tensor.empty() : tensor<4x8x8xf32>
  %z1 = linalg.fill ins(%zero : f32) outs(%e1 : tensor<4x8x8xf32>) -> tensor<4x8x8xf32>
  %score = linalg.batch_matmul ins(%q0, %kt : tensor<4x8x6xf32>, tensor<4x6x8xf32>) outs(%z1 : tensor<4x8x8xf32>) -> tensor<4x8x8xf32>
  %e2 = tensor.empty() : tensor<4x8xf32>
  %z2 = linalg.fill ins(%low : f32) outs(%e2 : tensor<4x8xf32>) -> tensor<4x8xf32>
  %peak = linalg.generic {indexing_maps = [#all, #row], iterator_types = ["parallel", "parallel", "reduction"]} ins(%score : tensor<4x8x8xf32>) outs(%z2 : tensor<4x8xf32>) {
  ^bb0(%s: f32, %acc: f32):
    %m = arith.maximumf %s, %acc : f32
    linalg.yield %m : f32
  } -> tensor<4x8xf32>
  %e3 = tensor.empty() : tensor<4x8x8xf32>
  %exp = linalg.generic {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel", "parallel"]} ins(%score, %peak : tensor<4x8x8xf32>, tensor<4x8xf32>) outs(%e3 : tensor<4x8x8xf32>) {
  ^bb0(%s: f32, %m: f32, %unused: f32):
    %d = arith.subf %s, %m : f32
    %x = math.exp %d : f32
    linalg.yield %x : f32
  } -> tensor<4x8x8xf32>
  %e4 = tensor.empty() : tensor<4x8xf32>
  %z4 = linalg.fill ins(%zero : f32) outs(%e4 : tensor<4x8xf32>) -> tensor<4x8xf32>
  %total = linalg.generic {indexing_maps = [#all, #row], iterator_types = ["parallel", "parallel", "reduction"]} ins(%exp : tensor<4x8x8xf32>) outs(%z4 : tensor<4x8xf32>) {
  ^bb0(%x: f32, %acc: f32):
    %t = arith.addf %x, %acc : f32
    linalg.yield %t : f32
  } -> tensor<4x8xf32>
  %e5 = tensor.empty() : tensor<4x8x8xf32>
  %prob = linalg.generic {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel", "parallel"]} ins(%exp, %total : tensor<4x8x8xf32>, tensor<4x8xf32>) outs(%e5 : tensor<4x8x8xf32>) {
  ^bb0(%x: f32, %t: f32, %unused: f32):
    %p = arith.divf %x, %t : f32
    linalg.yield %p : f32
  } -> tensor<4x8x8xf32>
  %e6 = tensor.empty() : tensor<4x8x6xf32>
  %z6 = linalg.fill ins(%zero : f32) outs(%e6 : tensor<4x8x6xf32>) -> tensor<4x8x6xf32>
  %ctx = linalg.batch_matmul ins(%prob, %v0 : tensor<4x8x8xf32>, tensor<4x8x6xf32>) outs(%z6 : tensor<4x8x6xf32>) -> tensor<4x8x6xf32>
  %out = shard.shard %ctx to %heads : tensor<4x8x6xf32>
  return %out : tensor<4x8x6xf32>
}
