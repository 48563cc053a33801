// Ops of the tensor dialect, and control flow. The test gives every tensor a random sharding.
shard.grid @g(shape = 2x2)

func.func @slices(%x: tensor<20x3x11xf32>, %row: index) -> (tensor<6x9xf32>, tensor<2x11xf32>) {
  %strided = tensor.extract_slice %x[2, 1, 1] [6, 1, 9] [3, 1, 1] : tensor<20x3x11xf32> to tensor<6x9xf32>
  %moving = tensor.extract_slice %x[%row, 0, 0] [2, 1, 11] [1, 1, 1] : tensor<20x3x11xf32> to tensor<2x11xf32>
  return %strided, %moving : tensor<6x9xf32>, tensor<2x11xf32>
}

func.func @insertion(%part: tensor<7x2xf32>, %x: tensor<7x3x5xf32>) -> tensor<7x3x5xf32> {
  %r = tensor.insert_slice %part into %x[0, 1, 2] [7, 1, 2] [1, 1, 2] : tensor<7x2xf32> into tensor<7x3x5xf32>
  return %r : tensor<7x3x5xf32>
}

func.func @padding(%x: tensor<9x6xf32>, %y: tensor<14x2xf32>) -> tensor<14x9xf32> {
  %p = tensor.pad %x low[4, 0] high[1, 1] {
  ^bb0(%i: index, %j: index):
    %seven = arith.constant 7.0 : f32
    tensor.yield %seven : f32
  } : tensor<9x6xf32> to tensor<14x7xf32>
  %r = tensor.concat dim(1) %p, %y : (tensor<14x7xf32>, tensor<14x2xf32>) -> tensor<14x9xf32>
  return %r : tensor<14x9xf32>
}

func.func @generation(%table: tensor<7xf32>, %x: tensor<7x5xf32>, %scale: f32) -> (tensor<7x5xf32>, index) {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<7x5xf32>
  %g = tensor.generate {
  ^bb0(%i: index, %j: index):
    %entry = tensor.extract %table[%i] : tensor<7xf32>
    %place = arith.muli %j, %rows : index
    %integer = arith.index_cast %place : index to i32
    %real = arith.sitofp %integer : i32 to f32
    %v = arith.addf %entry, %real : f32
    tensor.yield %v : f32
  } : tensor<7x5xf32>
  %s = tensor.splat %scale : tensor<7x5xf32>
  %r = arith.mulf %g, %s : tensor<7x5xf32>
  return %r, %rows : tensor<7x5xf32>, index
}

func.func @reshapes(%x: tensor<4x6x2xf32>) -> tensor<8x6xi32> {
  %shape = arith.constant dense<[8, 6]> : tensor<2xindex>
  %r = tensor.reshape %x(%shape) : (tensor<4x6x2xf32>, tensor<2xindex>) -> tensor<8x6xf32>
  %bits = tensor.bitcast %r : tensor<8x6xf32> to tensor<8x6xi32>
  return %bits : tensor<8x6xi32>
}

func.func @constants_and_elements(%x: tensor<5xf32>, %i: index) -> (tensor<5xf32>, tensor<5xf32>, tensor<5xf32>, f32) {
  %c = arith.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0]> : tensor<5xf32>
  %sum = arith.addf %x, %c : tensor<5xf32>
  %picked = tensor.extract %sum[%i] : tensor<5xf32>
  %r = tensor.insert %picked into %c[%i] : tensor<5xf32>
  return %r, %r, %x, %picked : tensor<5xf32>, tensor<5xf32>, tensor<5xf32>, f32
}

func.func @lookups(%x: tensor<5x6xf32>, %rows: tensor<7x1xindex>, %new: tensor<2x6xf32>) -> (tensor<7x6xf32>, tensor<5x6xf32>) {
  %picked = tensor.gather %x[%rows] gather_dims([0]) : (tensor<5x6xf32>, tensor<7x1xindex>) -> tensor<7x6xf32>
  %places = arith.constant dense<[[4], [1]]> : tensor<2x1xindex>
  %updated = tensor.scatter %new into %x[%places] scatter_dims([0]) unique : (tensor<2x6xf32>, tensor<5x6xf32>, tensor<2x1xindex>) -> tensor<5x6xf32>
  return %picked, %updated : tensor<7x6xf32>, tensor<5x6xf32>
}

func.func private @twice(%x: tensor<6x5xf32>) -> tensor<6x5xf32> {
  %r = arith.addf %x, %x : tensor<6x5xf32>
  return %r : tensor<6x5xf32>
}

func.func @while_with_swap(%x: tensor<6x5xf32>, %y: tensor<6x5xf32>) -> (tensor<6x5xf32>, tensor<6x5xf32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  %r:3 = scf.while (%i = %c0, %a = %x, %b = %y) : (i32, tensor<6x5xf32>, tensor<6x5xf32>) -> (i32, tensor<6x5xf32>, tensor<6x5xf32>) {
    %more = arith.cmpi slt, %i, %c3 : i32
    scf.condition(%more) %i, %a, %b : i32, tensor<6x5xf32>, tensor<6x5xf32>
  } do {
  ^bb0(%i: i32, %a: tensor<6x5xf32>, %b: tensor<6x5xf32>):
    %next = arith.addi %i, %c1 : i32
    %doubled = func.call @twice(%a) : (tensor<6x5xf32>) -> tensor<6x5xf32>
    scf.yield %next, %b, %doubled : i32, tensor<6x5xf32>, tensor<6x5xf32>
  }
  return %r#1, %r#2 : tensor<6x5xf32>, tensor<6x5xf32>
}

func.func @branches(%x: tensor<6x5xf32>, %y: tensor<6x5xf32>, %flag: i1, %case: index) -> tensor<6x5xf32> {
  %a = scf.if %flag -> tensor<6x5xf32> {
    %product = arith.mulf %x, %y : tensor<6x5xf32>
    scf.yield %product : tensor<6x5xf32>
  } else {
    scf.yield %y : tensor<6x5xf32>
  }
  %b = scf.index_switch %case -> tensor<6x5xf32>
  case 1 {
    %negated = arith.negf %a : tensor<6x5xf32>
    scf.yield %negated : tensor<6x5xf32>
  }
  default {
    %sum = arith.addf %a, %x : tensor<6x5xf32>
    scf.yield %sum : tensor<6x5xf32>
  }
  return %b : tensor<6x5xf32>
}

func.func @affine_loop(%x: tensor<7xf32>) -> tensor<7xf32> {
  %r = affine.for %i = 0 to 3 iter_args(%v = %x) -> tensor<7xf32> {
    %n = math.clampf %v to [%x, %x] : tensor<7xf32>
    %p = arith.mulf %n, %v : tensor<7xf32>
    affine.yield %p : tensor<7xf32>
  }
  return %r : tensor<7xf32>
}

func.func @no_elements(%x: tensor<0x4xf32>, %w: tensor<0x3xf32>, %o: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %s = shard.sharding @g split_axes = [[0], [1]] : !shard.sharding
  %x0 = shard.shard %x to %s : tensor<0x4xf32>
  %w0 = shard.shard %w to %s : tensor<0x3xf32>
  %e = tensor.empty() : tensor<4x0xf32>
  %t = linalg.transpose ins(%x0 : tensor<0x4xf32>) outs(%e : tensor<4x0xf32>) permutation = [1, 0]
  %p = linalg.matmul ins(%t, %w0 : tensor<4x0xf32>, tensor<0x3xf32>) outs(%o : tensor<4x3xf32>) -> tensor<4x3xf32>
  return %p : tensor<4x3xf32>
}

func.func @explicit_offsets(%x: tensor<8x6xf32>, %o: tensor<6xf32>) -> (tensor<6xf32>, tensor<1x6xf32>) {
  %s = shard.sharding @g split_axes = [[1]] sharded_dims_offsets = [0, 3, 8] : !shard.sharding
  %x0 = shard.shard %x to %s annotate_for_users : tensor<8x6xf32>
  %sums = linalg.reduce { arith.addf } ins(%x0 : tensor<8x6xf32>) outs(%o : tensor<6xf32>) dimensions = [0]
  %least = tosa.reduce_min %x0 {axis = 0 : i32} : (tensor<8x6xf32>) -> tensor<1x6xf32>
  return %sums, %least : tensor<6xf32>, tensor<1x6xf32>
}

func.func @joining(%a: tensor<5x4xf32>, %b: tensor<1x4xf32>, %c: tensor<9x4xf32>) -> (tensor<15x4xf32>, tensor<5x8xf32>) {
  %rows = tensor.concat dim(0) %a, %b, %c : (tensor<5x4xf32>, tensor<1x4xf32>, tensor<9x4xf32>) -> tensor<15x4xf32>
  %columns = tosa.concat %a, %a {axis = 1 : i32} : (tensor<5x4xf32>, tensor<5x4xf32>) -> tensor<5x8xf32>
  return %rows, %columns : tensor<15x4xf32>, tensor<5x8xf32>
}

func.func @other_loops(%x: tensor<6x8xf32>) -> tensor<6x8xf32> {
  %a = affine.for %i = 0 to 5 step 2 iter_args(%h = %x) -> tensor<6x8xf32> {
    %t = arith.addf %h, %x : tensor<6x8xf32>
    affine.yield %t : tensor<6x8xf32>
  }
  %b = scf.forall (%i) in (2) shared_outs(%out = %x) -> tensor<6x8xf32> {
    %row = affine.apply affine_map<(i) -> (3 * i)>(%i)
    %part = tensor.extract_slice %a[%row, 0] [2, 8] [1, 1] : tensor<6x8xf32> to tensor<2x8xf32>
    %square = arith.mulf %part, %part : tensor<2x8xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %square into %out[%row, 0] [2, 8] [1, 1] : tensor<2x8xf32> into tensor<6x8xf32>
    }
  }
  return %b : tensor<6x8xf32>
}
