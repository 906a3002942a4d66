// outputs: y, order
module {
  func.func @first(%arg0: memref<1xi32, #tpu.memory_space<smem>>, %arg1: memref<128xi32, #tpu.memory_space<hbm>>) {
    %c1_i32 = arith.constant 1 : i32
    %c0 = arith.constant 0 : index
    memref.store %c1_i32, %arg0[%c0] : memref<1xi32, #tpu.memory_space<smem>>
    return
  }
}
// inputs: order
// outputs: z
module {
  func.func @second(%arg0: memref<128xi32, #tpu.memory_space<hbm>>, %arg1: memref<1xi32, #tpu.memory_space<smem>>) {
    %c2_i32 = arith.constant 2 : i32
    %c0 = arith.constant 0 : index
    memref.store %c2_i32, %arg1[%c0] : memref<1xi32, #tpu.memory_space<smem>>
    return
  }
}
