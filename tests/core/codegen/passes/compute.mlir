// RUN: shardlens lower %s --to mpi | FileCheck %s
// RUN: shardlens lower %s --function layer --to llvm | clang -x ir - -O2 -w -S -emit-llvm -o - | FileCheck %s --check-prefix=VECTORS

// One call of BLAS, and then one loop for the bias, the activation and the scale.
// CHECK-LABEL: func.func @layer
// CHECK-NOT: linalg.fill
// CHECK: shardlens.multiply
// CHECK-COUNT-1: linalg.generic
// CHECK-NOT: linalg.generic
// VECTORS: fdiv <{{[0-9]+}} x float>
func.func @layer(%x: tensor<64x256xf32>, %w: tensor<256x256xf32>, %bias: tensor<256xf32>) -> tensor<64x256xf32> {
  %zero = arith.constant 0.0 : f32
  %e = tensor.empty() : tensor<64x256xf32>
  %z = linalg.fill ins(%zero : f32) outs(%e : tensor<64x256xf32>) -> tensor<64x256xf32>
  %p = linalg.matmul ins(%x, %w : tensor<64x256xf32>, tensor<256x256xf32>) outs(%z : tensor<64x256xf32>) -> tensor<64x256xf32>
  %b = linalg.broadcast ins(%bias : tensor<256xf32>) outs(%e : tensor<64x256xf32>) dimensions = [0]
  %s = arith.addf %p, %b : tensor<64x256xf32>
  %t = tosa.tanh %s : (tensor<64x256xf32>) -> tensor<64x256xf32>
  %r = linalg.mul ins(%t, %x : tensor<64x256xf32>, tensor<64x256xf32>) outs(%e : tensor<64x256xf32>) -> tensor<64x256xf32>
  return %r : tensor<64x256xf32>
}

// BLAS has no integers, so the loop along the rows' elements goes innermost.
// CHECK-LABEL: func.func @integers
// CHECK: iterator_types = ["parallel", "reduction", "parallel"]
func.func @integers(%a: tensor<8x8xi32>, %c: tensor<8x8xi32>) -> tensor<8x8xi32> {
  %r = linalg.matmul ins(%a, %a : tensor<8x8xi32>, tensor<8x8xi32>) outs(%c : tensor<8x8xi32>) -> tensor<8x8xi32>
  return %r : tensor<8x8xi32>
}
