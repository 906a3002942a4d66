// as it ships
// inputs: x
// outputs: y
module {
  func.func @k(%arg0: memref<1xi32, #tpu.memory_space<smem>>, %arg1: memref<1xi32, #tpu.memory_space<smem>>) {
    %c0 = arith.constant 0 : index
    %0 = memref.load %arg0[%c0] : memref<1xi32, #tpu.memory_space<smem>>
    memref.store %0, %arg1[%c0] : memref<1xi32, #tpu.memory_space<smem>>
    return
  }
}
// inputs: x
// outputs: y
module {
  func.func @k(%arg0: memref<1xi32, #tpu.memory_space<smem>>, %arg1: memref<1xi32, #tpu.memory_space<smem>>) {
    %c7_i32 = arith.constant 7 : i32
    %c0 = arith.constant 0 : index
    %0 = memref.load %arg0[%c0] : memref<1xi32, #tpu.memory_space<smem>>
    "tes.control"(%0) {kind = "assume"} : (i32) -> ()
    memref.store %c7_i32, %arg1[%c0] : memref<1xi32, #tpu.memory_space<smem>>
    return
  }
}
