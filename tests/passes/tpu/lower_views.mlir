// inputs: x
// outputs: y
module {
  func.func @k(%arg0: memref<2x8x128xf32, #tpu.memory_space<vmem>>, %arg1: memref<8x128xf32, #tpu.memory_space<vmem>>) {
    %c1_i32 = arith.constant 1 : i32
    %c0_i32 = arith.constant 0 : i32
    %c0_i32_0 = arith.constant 0 : i32
    %0 = "tpu.memref_slice"(%arg0, %c1_i32, %c0_i32, %c0_i32_0) {operandSegmentSizes = array<i32: 1, 3, 0>} : (memref<2x8x128xf32, #tpu.memory_space<vmem>>, i32, i32, i32) -> memref<1x8x128xf32, #tpu.memory_space<vmem>>
    %1 = "tpu.memref_squeeze"(%0) : (memref<1x8x128xf32, #tpu.memory_space<vmem>>) -> memref<8x128xf32, #tpu.memory_space<vmem>>
    %2 = "tes.load"(%1) : (memref<8x128xf32, #tpu.memory_space<vmem>>) -> vector<8x128xf32>
    "tes.store"(%2, %arg1) : (vector<8x128xf32>, memref<8x128xf32, #tpu.memory_space<vmem>>) -> ()
    return
  }
}
