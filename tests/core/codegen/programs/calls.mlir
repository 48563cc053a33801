// The functions that native/Caller.c links.
shard.grid @pair(shape = 2)

func.func @product(%a: tensor<2x4xf32>, %x: tensor<4xf32>, %start: f32) -> tensor<2xf32> {
  %columns = shard.sharding @pair split_axes = [[], [0]] : !shard.sharding
  %halves = shard.sharding @pair split_axes = [[0]] : !shard.sharding
  %whole = shard.sharding @pair split_axes = [[]] : !shard.sharding
  %a0 = shard.shard %a to %columns : tensor<2x4xf32>
  %x0 = shard.shard %x to %halves : tensor<4xf32>
  %y = tensor.splat %start : tensor<2xf32>
  %p = linalg.matvec ins(%a0, %x0 : tensor<2x4xf32>, tensor<4xf32>) outs(%y : tensor<2xf32>) -> tensor<2xf32>
  %r = shard.shard %p to %whole : tensor<2xf32>
  return %r : tensor<2xf32>
}

func.func @dynamic(%x: tensor<?xi32>) -> tensor<?xi32> {
  %r = shard.all_gather %x on @pair grid_axes = [0] gather_axis = 0 : tensor<?xi32> -> tensor<?xi32>
  return %r : tensor<?xi32>
}
