// Structured ops. The test gives every tensor a random sharding.
shard.grid @g(shape = 2x2)

func.func @transposed_products(%a: tensor<7x6xf32>, %b: tensor<5x7xf32>, %c: tensor<5x6xf32>) -> tensor<5x6xf32> {
  %r = linalg.contract indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (n, m)>]
      ins(%a, %b : tensor<7x6xf32>, tensor<5x7xf32>) outs(%c : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %r : tensor<5x6xf32>
}

func.func @einsum(%a: tensor<3x4x5x2xf64>, %b: tensor<5x3x6x2xf64>, %c: tensor<4x3x6xf64>) -> tensor<4x3x6xf64> {
  %r = linalg.contract indexing_maps = [affine_map<(b, m, n, k, l) -> (b, m, k, l)>, affine_map<(b, m, n, k, l) -> (k, b, n, l)>, affine_map<(b, m, n, k, l) -> (m, b, n)>]
      ins(%a, %b : tensor<3x4x5x2xf64>, tensor<5x3x6x2xf64>) outs(%c : tensor<4x3x6xf64>) -> tensor<4x3x6xf64>
  return %r : tensor<4x3x6xf64>
}

func.func @vectors(%a: tensor<6x9xf32>, %x: tensor<9xf32>, %y: tensor<6xf32>, %s: tensor<f32>) -> tensor<f32> {
  %ax = linalg.matvec ins(%a, %x : tensor<6x9xf32>, tensor<9xf32>) outs(%y : tensor<6xf32>) -> tensor<6xf32>
  %zeros = arith.constant dense<0.0> : tensor<9xf32>
  %back = linalg.vecmat ins(%ax, %a : tensor<6xf32>, tensor<6x9xf32>) outs(%zeros : tensor<9xf32>) -> tensor<9xf32>
  %r = linalg.dot ins(%back, %x : tensor<9xf32>, tensor<9xf32>) outs(%s : tensor<f32>) -> tensor<f32>
  return %r : tensor<f32>
}

func.func @narrow_products(%a: tensor<6x10xbf16>, %b: tensor<10x4xbf16>, %c: tensor<6x4xbf16>, %h: tensor<6x10xf16>, %i: tensor<10x4xf16>, %j: tensor<6x4xf32>) -> (tensor<6x4xbf16>, tensor<6x4xf32>) {
  %r = linalg.matmul ins(%a, %b : tensor<6x10xbf16>, tensor<10x4xbf16>) outs(%c : tensor<6x4xbf16>) -> tensor<6x4xbf16>
  %t = math.tanh %r : tensor<6x4xbf16>
  %s = linalg.matmul ins(%h, %i : tensor<6x10xf16>, tensor<10x4xf16>) outs(%j : tensor<6x4xf32>) -> tensor<6x4xf32>
  return %t, %s : tensor<6x4xbf16>, tensor<6x4xf32>
}

func.func @integers(%a: tensor<5x7xi8>, %b: tensor<7x6xi8>, %c: tensor<5x6xi32>, %d: tensor<5x6xi32>, %m: tensor<5xi32>) -> tensor<5xi32> {
  %p = linalg.matmul ins(%a, %b : tensor<5x7xi8>, tensor<7x6xi8>) outs(%c : tensor<5x6xi32>) -> tensor<5x6xi32>
  %q = arith.divsi %p, %d : tensor<5x6xi32>
  %mean = arith.constant dense<20> : tensor<5x6xi32>
  %signed = arith.subi %q, %mean : tensor<5x6xi32>
  %r = linalg.reduce { arith.maxui } ins(%signed : tensor<5x6xi32>) outs(%m : tensor<5xi32>) dimensions = [1]
  return %r : tensor<5xi32>
}

func.func @product_and_bits(%x: tensor<5x3xf32>, %p: tensor<3xf32>, %b: tensor<5x3xi1>, %any: tensor<3xi1>) -> (tensor<3xf32>, tensor<3xi1>) {
  %r = linalg.reduce { arith.mulf } ins(%x : tensor<5x3xf32>) outs(%p : tensor<3xf32>) dimensions = [0]
  %s = linalg.reduce { arith.xori } ins(%b : tensor<5x3xi1>) outs(%any : tensor<3xi1>) dimensions = [0]
  return %r, %s : tensor<3xf32>, tensor<3xi1>
}

func.func @strided_convolution(%x: tensor<2x15x9x3xf32>, %w: tensor<3x2x3x4xf32>, %o: tensor<2x7x7x4xf32>) -> tensor<2x7x7x4xf32> {
  %r = linalg.conv_2d_nhwc_hwcf {strides = dense<[2, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
      ins(%x, %w : tensor<2x15x9x3xf32>, tensor<3x2x3x4xf32>) outs(%o : tensor<2x7x7x4xf32>) -> tensor<2x7x7x4xf32>
  return %r : tensor<2x7x7x4xf32>
}

func.func @pooling(%x: tensor<1x12x10x2xf32>, %o: tensor<1x6x5x2xf32>) -> tensor<1x6x5x2xf32> {
  %window = tensor.empty() : tensor<2x2xf32>
  %r = linalg.pooling_nhwc_max {strides = dense<2> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%x, %window : tensor<1x12x10x2xf32>, tensor<2x2xf32>) outs(%o : tensor<1x6x5x2xf32>) -> tensor<1x6x5x2xf32>
  return %r : tensor<1x6x5x2xf32>
}

func.func @offset_reversed_and_indexed(%x: tensor<14x9xf32>, %y: tensor<10x9xf32>, %table: tensor<10xf32>) -> tensor<10x9xf32> {
  %e = tensor.empty() : tensor<10x9xf32>
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i + 3, j)>, affine_map<(i, j) -> (i, 8 - j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      ins(%x, %y : tensor<14x9xf32>, tensor<10x9xf32>) outs(%e : tensor<10x9xf32>) {
  ^bb0(%ahead: f32, %mirrored: f32, %unused: f32):
    %i = linalg.index 0 : index
    %scale = tensor.extract %table[%i] : tensor<10xf32>
    %sum = arith.addf %ahead, %mirrored : f32
    %v = arith.mulf %sum, %scale : f32
    linalg.yield %v : f32
  } -> tensor<10x9xf32>
  return %r : tensor<10x9xf32>
}

func.func @softmax(%x: tensor<5x6x7xf32>) -> tensor<5x6x7xf32> {
  %e = tensor.empty() : tensor<5x6x7xf32>
  %s = linalg.softmax dimension(1) ins(%x : tensor<5x6x7xf32>) outs(%e : tensor<5x6x7xf32>) -> tensor<5x6x7xf32>
  %r = math.erf %s : tensor<5x6x7xf32>
  return %r : tensor<5x6x7xf32>
}

func.func @packing(%x: tensor<12x8xf32>) -> (tensor<4x4x3x2xf32>, tensor<12x8xf32>) {
  %e = tensor.empty() : tensor<4x4x3x2xf32>
  %p = linalg.pack %x inner_dims_pos = [0, 1] inner_tiles = [3, 2] into %e : tensor<12x8xf32> -> tensor<4x4x3x2xf32>
  %n = arith.negf %p : tensor<4x4x3x2xf32>
  %u = linalg.unpack %n inner_dims_pos = [0, 1] inner_tiles = [3, 2] into %x : tensor<4x4x3x2xf32> -> tensor<12x8xf32>
  return %p, %u : tensor<4x4x3x2xf32>, tensor<12x8xf32>
}

func.func @complex_sum(%x: tensor<6x5xcomplex<f32>>, %o: tensor<5xcomplex<f32>>) -> tensor<5xcomplex<f32>> {
  %r = linalg.reduce { complex.add } ins(%x : tensor<6x5xcomplex<f32>>) outs(%o : tensor<5xcomplex<f32>>) dimensions = [0]
  return %r : tensor<5xcomplex<f32>>
}
