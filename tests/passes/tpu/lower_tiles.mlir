// inputs: n, x, w
// outputs: y, z
module {
  func.func @k(%arg0: memref<1xi32, #tpu.memory_space<smem>>, %arg1: memref<16x128xf32, #tpu.memory_space<vmem>>, %arg2: memref<128x128xf32, #tpu.memory_space<vmem>>, %arg3: memref<8x128xf32, #tpu.memory_space<vmem>>, %arg4: memref<8x128xi32, #tpu.memory_space<vmem>>) {
    %cst = arith.constant dense<0.000000e+00> : vector<8x128xf32>
    %c8 = arith.constant 8 : index
    %c0 = arith.constant 0 : index
    %0 = vector.load %arg1[%c8, %c0] : memref<16x128xf32, #tpu.memory_space<vmem>>, vector<8x128xf32>
    %1 = vector.load %arg2[%c0, %c0] : memref<128x128xf32, #tpu.memory_space<vmem>>, vector<128x128xf32>
    %2 = "tpu.matmul"(%0, %1, %cst) {dimension_numbers = #tpu.dot_dimension_numbers<[1], [0], [0], [1], [0, 0, 1, 1], [], []>, precision = #tpu.contract_precision<fp32>, transpose_lhs = false, transpose_rhs = false} : (vector<8x128xf32>, vector<128x128xf32>, vector<8x128xf32>) -> vector<8x128xf32>
    "tpu.vector_store"(%2, %arg3, %c0, %c0) {add = false, operandSegmentSizes = array<i32: 1, 1, 2, 0>, strides = array<i32>} : (vector<8x128xf32>, memref<8x128xf32, #tpu.memory_space<vmem>>, index, index) -> ()
    %3 = "tpu.iota"() {dimensions = array<i32: 1>} : () -> vector<8x128xi32>
    %4 = memref.load %arg0[%c0] : memref<1xi32, #tpu.memory_space<smem>>
    %5 = vector.broadcast %4 : i32 to vector<8x128xi32>
    %6 = arith.addi %3, %5 : vector<8x128xi32>
    "tpu.vector_store"(%6, %arg4, %c0, %c0) {add = false, operandSegmentSizes = array<i32: 1, 1, 2, 0>, strides = array<i32>} : (vector<8x128xi32>, memref<8x128xi32, #tpu.memory_space<vmem>>, index, index) -> ()
    return
  }
}
