// Ops of the tosa dialect. The test gives every tensor a random sharding.
shard.grid @g(shape = 2x2)

func.func @elementwise(%x: tensor<5x7xf32>, %bias: tensor<1x7xf32>) -> tensor<5x7xi32> {
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %hundred = "tosa.const"() <{values = dense<128.0> : tensor<5x7xf32>}> : () -> tensor<5x7xf32>
  %sum = tosa.add %x, %bias : (tensor<5x7xf32>, tensor<1x7xf32>) -> tensor<5x7xf32>
  %scaled = tosa.mul %sum, %hundred, %shift : (tensor<5x7xf32>, tensor<5x7xf32>, tensor<1xi8>) -> tensor<5x7xf32>
  %clamped = tosa.clamp %scaled {min_val = -90.0 : f32, max_val = 90.0 : f32} : (tensor<5x7xf32>) -> tensor<5x7xf32>
  %r = tosa.cast %clamped : (tensor<5x7xf32>) -> tensor<5x7xi32>
  return %r : tensor<5x7xi32>
}

func.func @reductions(%x: tensor<7x5x6xf32>) -> (tensor<1x1x6xf32>, tensor<7x6xi32>) {
  %sum = tosa.reduce_sum %x {axis = 0 : i32} : (tensor<7x5x6xf32>) -> tensor<1x5x6xf32>
  %least = tosa.reduce_min %sum {axis = 1 : i32} : (tensor<1x5x6xf32>) -> tensor<1x1x6xf32>
  %where = tosa.argmax %x {axis = 1 : i32} : (tensor<7x5x6xf32>) -> tensor<7x6xi32>
  return %least, %where : tensor<1x1x6xf32>, tensor<7x6xi32>
}

func.func @quantized_matmul(%a: tensor<2x3x7xi8>, %b: tensor<2x7x5xi8>) -> tensor<2x3x5xi32> {
  %za = "tosa.const"() <{values = dense<5> : tensor<1xi8>}> : () -> tensor<1xi8>
  %zb = "tosa.const"() <{values = dense<-3> : tensor<1xi8>}> : () -> tensor<1xi8>
  %r = tosa.matmul %a, %b, %za, %zb : (tensor<2x3x7xi8>, tensor<2x7x5xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<2x3x5xi32>
  return %r : tensor<2x3x5xi32>
}

func.func @convolution(%x: tensor<1x13x10x3xf32>, %w: tensor<4x3x3x3xf32>, %bias: tensor<4xf32>) -> tensor<1x4x5x4xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %c = tosa.conv2d %x, %w, %bias, %zero, %zero {pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 2, 1>, dilation = array<i64: 1, 1>, acc_type = f32}
      : (tensor<1x13x10x3xf32>, tensor<4x3x3x3xf32>, tensor<4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x7x10x4xf32>
  %r = tosa.max_pool2d %c {kernel = array<i64: 3, 2>, stride = array<i64: 2, 2>, pad = array<i64: 1, 1, 0, 0>} : (tensor<1x7x10x4xf32>) -> tensor<1x4x5x4xf32>
  return %r : tensor<1x4x5x4xf32>
}

func.func @depthwise(%x: tensor<1x10x9x4xf32>, %w: tensor<3x3x4x2xf32>, %bias: tensor<8xf32>) -> tensor<1x5x8x8xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %c = tosa.depthwise_conv2d %x, %w, %bias, %zero, %zero {pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>, acc_type = f32}
      : (tensor<1x10x9x4xf32>, tensor<3x3x4x2xf32>, tensor<8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x10x9x8xf32>
  %r = tosa.avg_pool2d %c, %zero, %zero {kernel = array<i64: 2, 2>, stride = array<i64: 2, 1>, pad = array<i64: 0, 0, 0, 0>, acc_type = f32}
      : (tensor<1x10x9x8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x5x8x8xf32>
  return %r : tensor<1x5x8x8xf32>
}

func.func @movement(%x: tensor<9x6xf32>) -> tensor<4x2x14xf32> {
  %padding = tosa.const_shape {values = dense<[2, 1, 0, 3]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %value = "tosa.const"() <{values = dense<3.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %padded = tosa.pad %x, %padding, %value : (tensor<9x6xf32>, !tosa.shape<4>, tensor<1xf32>) -> tensor<12x9xf32>
  %reversed = tosa.reverse %padded {axis = 1 : i32} : (tensor<12x9xf32>) -> tensor<12x9xf32>
  %start = tosa.const_shape {values = dense<[1, 1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %size = tosa.const_shape {values = dense<[7, 8]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %part = tosa.slice %reversed, %start, %size : (tensor<12x9xf32>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<7x8xf32>
  %turned = tosa.transpose %part {perms = array<i32: 1, 0>} : (tensor<7x8xf32>) -> tensor<8x7xf32>
  %times = tosa.const_shape {values = dense<[1, 2]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %tiled = tosa.tile %turned, %times : (tensor<8x7xf32>, !tosa.shape<2>) -> tensor<8x14xf32>
  %shape = tosa.const_shape {values = dense<[4, 2, 14]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %r = tosa.reshape %tiled, %shape : (tensor<8x14xf32>, !tosa.shape<3>) -> tensor<4x2x14xf32>
  return %r : tensor<4x2x14xf32>
}

func.func @lookup(%values: tensor<3x4x5xf32>, %indices: tensor<3x7xi32>) -> tensor<3x7x5xf32> {
  %r = tosa.gather %values, %indices : (tensor<3x4x5xf32>, tensor<3x7xi32>) -> tensor<3x7x5xf32>
  return %r : tensor<3x7x5xf32>
}
