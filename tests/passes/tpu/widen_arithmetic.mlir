// inputs: a, b
// outputs: y, z
module {
  func.func @k(%arg0: memref<32x128xi8, #tpu.memory_space<vmem>>, %arg1: memref<16x128xbf16, #tpu.memory_space<vmem>>, %arg2: memref<32x128xi8, #tpu.memory_space<vmem>>, %arg3: memref<16x128xbf16, #tpu.memory_space<vmem>>) {
    %c0 = arith.constant 0 : index
    %0 = vector.load %arg0[%c0, %c0] : memref<32x128xi8, #tpu.memory_space<vmem>>, vector<32x128xi8>
    %1 = vector.load %arg1[%c0, %c0] : memref<16x128xbf16, #tpu.memory_space<vmem>>, vector<16x128xbf16>
    %2 = arith.extsi %0 : vector<32x128xi8> to vector<32x128xi32>
    %3 = arith.extsi %0 : vector<32x128xi8> to vector<32x128xi32>
    %4 = arith.addi %2, %3 {tes.bits = 8 : i32} : vector<32x128xi32>
    %5 = arith.trunci %4 : vector<32x128xi32> to vector<32x128xi8>
    "tpu.vector_store"(%5, %arg2, %c0, %c0) {add = false, operandSegmentSizes = array<i32: 1, 1, 2, 0>, strides = array<i32>} : (vector<32x128xi8>, memref<32x128xi8, #tpu.memory_space<vmem>>, index, index) -> ()
    %6 = arith.mulf %1, %1 : vector<16x128xbf16>
    "tpu.vector_store"(%6, %arg3, %c0, %c0) {add = false, operandSegmentSizes = array<i32: 1, 1, 2, 0>, strides = array<i32>} : (vector<16x128xbf16>, memref<16x128xbf16, #tpu.memory_space<vmem>>, index, index) -> ()
    return
  }
}
