// inputs: n, x
// outputs: y
module {
  func.func @k(%arg0: memref<1xi32, #tpu.memory_space<smem>>, %arg1: memref<64x256xf32, #tpu.memory_space<vmem>>, %arg2: memref<8x256xf32, #tpu.memory_space<vmem>>) {
    %c16_i32 = arith.constant 16 : i32
    %c0 = arith.constant 0 : index
    %0 = memref.load %arg0[%c0] : memref<1xi32, #tpu.memory_space<smem>>
    %1 = arith.muli %0, %c16_i32 : i32
    %2 = "tpu.assume_multiple"(%1) {multiple = 16 : i32} : (i32) -> i32
    %3 = arith.index_cast %2 : i32 to index
    %4 = vector.load %arg1[%3, %c0] : memref<64x256xf32, #tpu.memory_space<vmem>>, vector<8x256xf32>
    "tpu.vector_store"(%4, %arg2, %c0, %c0) {add = false, operandSegmentSizes = array<i32: 1, 1, 2, 0>, strides = array<i32>} : (vector<8x256xf32>, memref<8x256xf32, #tpu.memory_space<vmem>>, index, index) -> ()
    return
  }
}
