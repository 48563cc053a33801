// A top-2 mixture of experts as JAX lowers it: tokens reach their experts by all_to_all, in shard_map.
module @jit_moe attributes {mhlo.num_partitions = 8 : i32, mhlo.num_replicas = 1 : i32} {
  sdy.mesh @mesh = <["data"=2, "expert"=4]> {stablehlo.mesh = {axes = [{name = "data", size = 2 : i64}, {name = "expert", size = 4 : i64}]}}
  func.func public @main(%arg0: tensor<4096x512xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"data", "expert"}, {}]>}, %arg1: tensor<512x8xf32> {sdy.sharding = #sdy.sharding<@mesh, [{}, {}]>}, %arg2: tensor<8x512x2048xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"expert"}, {}, {}]>}, %arg3: tensor<8x2048x512xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"expert"}, {}, {}]>}) -> (tensor<4096x512xf32> {jax.result_info = "result[0]"}, tensor<8xf32> {jax.result_info = "result[1]"}) {
    %0:2 = sdy.manual_computation(%arg0, %arg1, %arg2, %arg3) in_shardings=[<@mesh, [{"data", "expert"}, {}]>, <@mesh, [{}, {}]>, <@mesh, [{"expert"}, {}, {}]>, <@mesh, [{"expert"}, {}, {}]>] out_shardings=[<@mesh, [{"data", "expert"}, {}]>, <@mesh, [{}]>] manual_axes={"data", "expert"} (%arg4: tensor<512x512xf32>, %arg5: tensor<512x8xf32>, %arg6: tensor<2x512x2048xf32>, %arg7: tensor<2x2048x512xf32>) {
      %1 = stablehlo.dot_general %arg4, %arg5, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<512x512xf32>, tensor<512x8xf32>) -> tensor<512x8xf32>
      %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
      %2 = stablehlo.reduce(%1 init: %cst) applies stablehlo.maximum across dimensions = [1] : (tensor<512x8xf32>, tensor<f32>) -> tensor<512xf32>
      %cst_0 = stablehlo.constant dense<0xFF800000> : tensor<f32>
      %3 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<512xf32>
      %4 = stablehlo.maximum %3, %2 : tensor<512xf32>
      %5 = stablehlo.broadcast_in_dim %4, dims = [0] : (tensor<512xf32>) -> tensor<512x1xf32>
      %6 = stablehlo.broadcast_in_dim %5, dims = [0, 1] : (tensor<512x1xf32>) -> tensor<512x8xf32>
      %7 = stablehlo.subtract %1, %6 : tensor<512x8xf32>
      %8 = stablehlo.exponential %7 : tensor<512x8xf32>
      %cst_1 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %9 = stablehlo.reduce(%8 init: %cst_1) applies stablehlo.add across dimensions = [1] : (tensor<512x8xf32>, tensor<f32>) -> tensor<512xf32>
      %10 = stablehlo.broadcast_in_dim %9, dims = [0] : (tensor<512xf32>) -> tensor<512x1xf32>
      %11 = stablehlo.broadcast_in_dim %10, dims = [0, 1] : (tensor<512x1xf32>) -> tensor<512x8xf32>
      %12 = stablehlo.divide %8, %11 : tensor<512x8xf32>
      %values, %indices = chlo.top_k(%12, k = 2) : tensor<512x8xf32> -> (tensor<512x2xf32>, tensor<512x2xi32>)
      %13 = func.call @_one_hot(%indices) : (tensor<512x2xi32>) -> tensor<512x2x8xf32>
      %14 = stablehlo.reshape %13 : (tensor<512x2x8xf32>) -> tensor<1024x8xf32>
      %15 = func.call @cumsum(%14) : (tensor<1024x8xf32>) -> tensor<1024x8xf32>
      %16 = stablehlo.reshape %15 : (tensor<1024x8xf32>) -> tensor<512x2x8xf32>
      %17 = stablehlo.multiply %16, %13 : tensor<512x2x8xf32>
      %cst_2 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %18 = stablehlo.reduce(%17 init: %cst_2) applies stablehlo.add across dimensions = [2] : (tensor<512x2x8xf32>, tensor<f32>) -> tensor<512x2xf32>
      %19 = stablehlo.convert %18 : (tensor<512x2xf32>) -> tensor<512x2xi32>
      %c = stablehlo.constant dense<1> : tensor<i32>
      %20 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<512x2xi32>
      %21 = stablehlo.subtract %19, %20 : tensor<512x2xi32>
      %22 = stablehlo.broadcast_in_dim %13, dims = [0, 1, 2] : (tensor<512x2x8xf32>) -> tensor<512x2x8x1xf32>
      %23 = func.call @_one_hot_1(%21) : (tensor<512x2xi32>) -> tensor<512x2x128xf32>
      %24 = stablehlo.broadcast_in_dim %23, dims = [0, 1, 3] : (tensor<512x2x128xf32>) -> tensor<512x2x1x128xf32>
      %25 = stablehlo.broadcast_in_dim %22, dims = [0, 1, 2, 3] : (tensor<512x2x8x1xf32>) -> tensor<512x2x8x128xf32>
      %26 = stablehlo.broadcast_in_dim %24, dims = [0, 1, 2, 3] : (tensor<512x2x1x128xf32>) -> tensor<512x2x8x128xf32>
      %27 = stablehlo.multiply %25, %26 : tensor<512x2x8x128xf32>
      %cst_3 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %28 = stablehlo.reduce(%27 init: %cst_3) applies stablehlo.add across dimensions = [1] : (tensor<512x2x8x128xf32>, tensor<f32>) -> tensor<512x8x128xf32>
      %29 = stablehlo.dot_general %28, %arg4, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<512x8x128xf32>, tensor<512x512xf32>) -> tensor<8x128x512xf32>
      %30 = "stablehlo.all_to_all"(%29) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, concat_dimension = 1 : i64, replica_groups = dense<[[0, 1, 2, 3], [4, 5, 6, 7]]> : tensor<2x4xi64>, split_count = 4 : i64, split_dimension = 0 : i64}> : (tensor<8x128x512xf32>) -> tensor<2x512x512xf32>
      %31 = stablehlo.dot_general %30, %arg6, batching_dims = [0] x [0], contracting_dims = [2] x [1], precision = [DEFAULT, DEFAULT] : (tensor<2x512x512xf32>, tensor<2x512x2048xf32>) -> tensor<2x512x2048xf32>
      %32 = func.call @relu(%31) : (tensor<2x512x2048xf32>) -> tensor<2x512x2048xf32>
      %33 = stablehlo.dot_general %32, %arg7, batching_dims = [0] x [0], contracting_dims = [2] x [1], precision = [DEFAULT, DEFAULT] : (tensor<2x512x2048xf32>, tensor<2x2048x512xf32>) -> tensor<2x512x512xf32>
      %34 = "stablehlo.all_to_all"(%33) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, concat_dimension = 0 : i64, replica_groups = dense<[[0, 1, 2, 3], [4, 5, 6, 7]]> : tensor<2x4xi64>, split_count = 4 : i64, split_dimension = 1 : i64}> : (tensor<2x512x512xf32>) -> tensor<8x128x512xf32>
      %35 = stablehlo.dot_general %27, %values, batching_dims = [0] x [0], contracting_dims = [1] x [1], precision = [DEFAULT, DEFAULT] : (tensor<512x2x8x128xf32>, tensor<512x2xf32>) -> tensor<512x8x128xf32>
      %36 = stablehlo.dot_general %35, %34, contracting_dims = [2, 1] x [1, 0], precision = [DEFAULT, DEFAULT] : (tensor<512x8x128xf32>, tensor<8x128x512xf32>) -> tensor<512x512xf32>
      %cst_4 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %37 = stablehlo.reduce(%12 init: %cst_4) applies stablehlo.add across dimensions = [0] : (tensor<512x8xf32>, tensor<f32>) -> tensor<8xf32>
      %cst_5 = stablehlo.constant dense<5.120000e+02> : tensor<f32>
      %38 = stablehlo.broadcast_in_dim %cst_5, dims = [] : (tensor<f32>) -> tensor<8xf32>
      %39 = stablehlo.divide %37, %38 : tensor<8xf32>
      %40 = "stablehlo.all_reduce"(%39) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, replica_groups = dense<[[0, 1, 2, 3, 4, 5, 6, 7]]> : tensor<1x8xi64>, use_global_device_ids}> ({
      ^bb0(%arg8: tensor<f32>, %arg9: tensor<f32>):
        %43 = stablehlo.add %arg8, %arg9 : tensor<f32>
        stablehlo.return %43 : tensor<f32>
      }) : (tensor<8xf32>) -> tensor<8xf32>
      %cst_6 = stablehlo.constant dense<8.000000e+00> : tensor<f32>
      %41 = stablehlo.broadcast_in_dim %cst_6, dims = [] : (tensor<f32>) -> tensor<8xf32>
      %42 = stablehlo.divide %40, %41 : tensor<8xf32>
      sdy.return %36, %42 : tensor<512x512xf32>, tensor<8xf32>
    } : (tensor<4096x512xf32>, tensor<512x8xf32>, tensor<8x512x2048xf32>, tensor<8x2048x512xf32>) -> (tensor<4096x512xf32>, tensor<8xf32>)
    return %0#0, %0#1 : tensor<4096x512xf32>, tensor<8xf32>
  }
  func.func private @_one_hot(%arg0: tensor<512x2xi32>) -> tensor<512x2x8xf32> {
    %0 = stablehlo.broadcast_in_dim %arg0, dims = [0, 1] : (tensor<512x2xi32>) -> tensor<512x2x1xi32>
    %1 = stablehlo.iota dim = 2 : tensor<1x1x8xi32>
    %2 = stablehlo.broadcast_in_dim %0, dims = [0, 1, 2] : (tensor<512x2x1xi32>) -> tensor<512x2x8xi32>
    %3 = stablehlo.broadcast_in_dim %1, dims = [0, 1, 2] : (tensor<1x1x8xi32>) -> tensor<512x2x8xi32>
    %4 = stablehlo.compare EQ, %2, %3, SIGNED : (tensor<512x2x8xi32>, tensor<512x2x8xi32>) -> tensor<512x2x8xi1>
    %5 = stablehlo.convert %4 : (tensor<512x2x8xi1>) -> tensor<512x2x8xf32>
    return %5 : tensor<512x2x8xf32>
  }
  func.func private @cumsum(%arg0: tensor<1024x8xf32>) -> tensor<1024x8xf32> {
    %0 = call @cumsum_0(%arg0) : (tensor<1024x8xf32>) -> tensor<1024x8xf32>
    return %0 : tensor<1024x8xf32>
  }
  func.func private @cumsum_0(%arg0: tensor<1024x8xf32>) -> tensor<1024x8xf32> {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<f32>
    %1 = "stablehlo.reduce_window"(%arg0, %0) <{base_dilations = array<i64: 1, 1>, padding = dense<[[1023, 0], [0, 0]]> : tensor<2x2xi64>, window_dilations = array<i64: 1, 1>, window_dimensions = array<i64: 1024, 1>, window_strides = array<i64: 1, 1>}> ({
    ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
      %2 = stablehlo.add %arg1, %arg2 : tensor<f32>
      stablehlo.return %2 : tensor<f32>
    }) : (tensor<1024x8xf32>, tensor<f32>) -> tensor<1024x8xf32>
    return %1 : tensor<1024x8xf32>
  }
  func.func private @_one_hot_1(%arg0: tensor<512x2xi32>) -> tensor<512x2x128xf32> {
    %0 = stablehlo.broadcast_in_dim %arg0, dims = [0, 1] : (tensor<512x2xi32>) -> tensor<512x2x1xi32>
    %1 = stablehlo.iota dim = 2 : tensor<1x1x128xi32>
    %2 = stablehlo.broadcast_in_dim %0, dims = [0, 1, 2] : (tensor<512x2x1xi32>) -> tensor<512x2x128xi32>
    %3 = stablehlo.broadcast_in_dim %1, dims = [0, 1, 2] : (tensor<1x1x128xi32>) -> tensor<512x2x128xi32>
    %4 = stablehlo.compare EQ, %2, %3, SIGNED : (tensor<512x2x128xi32>, tensor<512x2x128xi32>) -> tensor<512x2x128xi1>
    %5 = stablehlo.convert %4 : (tensor<512x2x128xi1>) -> tensor<512x2x128xf32>
    return %5 : tensor<512x2x128xf32>
  }
  func.func private @relu(%arg0: tensor<2x512x2048xf32>) -> tensor<2x512x2048xf32> {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<2x512x2048xf32>
    %1 = stablehlo.maximum %arg0, %0 : tensor<2x512x2048xf32>
    return %1 : tensor<2x512x2048xf32>
  }
}
