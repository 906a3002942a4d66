// inputs: x
// outputs: y
module {
  func.func @k(%arg0: memref<1xi32, #tpu.memory_space<smem>>, %arg1: memref<1xi32, #tpu.memory_space<smem>>) {
    %c0 = arith.constant 0 : index
    %0 = memref.load %arg0[%c0] : memref<1xi32, #tpu.memory_space<smem>>
    %1 = arith.muli %0, %0 : i32
    %2 = arith.addi %1, %1 : i32
    memref.store %2, %arg1[%c0] : memref<1xi32, #tpu.memory_space<smem>>
    return
  }
}
