// RUN: shardlens opt %s --shardlens-free-buffers | FileCheck %s --check-prefix=FREED
// RUN: shardlens opt %s --shardlens-outline-loops | FileCheck %s --check-prefix=OUTLINED

// A buffer lives as long as its views. One that is returned is left to LLVM's passes.
// FREED-LABEL: func.func @lives
// FREED-NEXT: %[[FIRST:.*]] = memref.alloc() {bufferization.manual_deallocation}
// FREED-NEXT: memref.alloc() : memref<4xf32>
// FREED: memref.copy
// FREED-NEXT: shardlens.free %[[FIRST]]
// FREED-NEXT: return
func.func @lives(%x: memref<8xf32>) -> memref<4xf32> {
  %first = memref.alloc() : memref<8xf32>
  %result = memref.alloc() : memref<4xf32>
  %half = memref.subview %first[0] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1]>>
  linalg.copy ins(%x : memref<8xf32>) outs(%first : memref<8xf32>)
  memref.copy %half, %result : memref<4xf32, strided<[1]>> to memref<4xf32>
  return %result : memref<4xf32>
}

// Equal ops share a function, unless only one of them has operands that are sure to be apart.
// OUTLINED-LABEL: func.func @layers
// OUTLINED: call @[[APART:.*]](%arg0,
// OUTLINED-NEXT: call @[[APART]](
// OUTLINED-NEXT: call @[[ARGUMENTS:.*]](%arg0, %arg1)
// OUTLINED: func.func private @[[APART]](
// OUTLINED-NEXT: memref.distinct_objects
// OUTLINED: func.func private @[[ARGUMENTS]](
// OUTLINED-NEXT: linalg.exp
func.func @layers(%x: memref<8xf32>, %y: memref<8xf32>) {
  %a = memref.alloc() : memref<8xf32>
  linalg.exp ins(%x : memref<8xf32>) outs(%a : memref<8xf32>)
  linalg.exp ins(%a : memref<8xf32>) outs(%y : memref<8xf32>)
  linalg.exp ins(%x : memref<8xf32>) outs(%y : memref<8xf32>)
  return
}
