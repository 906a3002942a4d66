// inputs: n, x
// outputs: y
module {
  func.func @k(%arg0: memref<1xi32, #tpu.memory_space<smem>>, %arg1: memref<128x256xf32, #tpu.memory_space<vmem>>, %arg2: memref<128x256xf32, #tpu.memory_space<vmem>>) {
    "tpu.region"() ({
      %alloca = memref.alloca() {tes.name = "home"} : memref<128x128xf32, #tpu.memory_space<vmem>>
      %c0 = arith.constant 0 : index
      %cst = arith.constant dense<0xFF800000> : vector<128xf32>
      %cst_0 = arith.constant dense<0.000000e+00> : vector<128x1xf32>
      %c0_i32 = arith.constant 0 : i32
      %c4_i32 = arith.constant 4 : i32
      %c1_i32 = arith.constant 1 : i32
      %0 = vector.broadcast %cst_0 : vector<128x1xf32> to vector<128x128xf32>
      %c0_1 = arith.constant 0 : index
      "tpu.vector_store"(%0, %alloca, %c0_1, %c0_1) {add = false, operandSegmentSizes = array<i32: 1, 1, 2, 0>, strides = array<i32>} : (vector<128x128xf32>, memref<128x128xf32, #tpu.memory_space<vmem>>, index, index) -> ()
      scf.for %arg3 = %c0_i32 to %c4_i32 step %c1_i32  : i32 {
        %5 = memref.load %arg0[%c0] : memref<1xi32, #tpu.memory_space<smem>>
        %6 = arith.cmpi slt, %arg3, %5 : i32
        scf.if %6 {
          %7 = vector.load %arg1[%c0, %c0] : memref<128x256xf32, #tpu.memory_space<vmem>>, vector<128x256xf32>
          %c0_3 = arith.constant 0 : index
          %8 = vector.load %alloca[%c0_3, %c0_3] : memref<128x128xf32, #tpu.memory_space<vmem>>, vector<128x128xf32>
          %9 = "tpu.concatenate"(%8, %8) {dimension = 1 : i32} : (vector<128x128xf32>, vector<128x128xf32>) -> vector<128x256xf32>
          %10 = arith.subf %7, %9 : vector<128x256xf32>
          %11 = vector.multi_reduction <maximumf>, %10, %cst [1] : vector<128x256xf32> to vector<128xf32>
          %12 = vector.shape_cast %11 : vector<128xf32> to vector<128x1xf32>
          %13 = vector.broadcast %12 : vector<128x1xf32> to vector<128x128xf32>
          %14 = arith.maximumf %8, %13 : vector<128x128xf32>
          %c0_4 = arith.constant 0 : index
          "tpu.vector_store"(%14, %alloca, %c0_4, %c0_4) {add = false, operandSegmentSizes = array<i32: 1, 1, 2, 0>, strides = array<i32>} : (vector<128x128xf32>, memref<128x128xf32, #tpu.memory_space<vmem>>, index, index) -> ()
        } else {
        }
      }
      %c0_2 = arith.constant 0 : index
      %1 = vector.load %alloca[%c0_2, %c0_2] : memref<128x128xf32, #tpu.memory_space<vmem>>, vector<128x128xf32>
      %2 = vector.load %arg1[%c0, %c0] : memref<128x256xf32, #tpu.memory_space<vmem>>, vector<128x256xf32>
      %3 = "tpu.concatenate"(%1, %1) {dimension = 1 : i32} : (vector<128x128xf32>, vector<128x128xf32>) -> vector<128x256xf32>
      %4 = arith.subf %2, %3 : vector<128x256xf32>
      "tpu.vector_store"(%4, %arg2, %c0, %c0) {add = false, operandSegmentSizes = array<i32: 1, 1, 2, 0>, strides = array<i32>} : (vector<128x256xf32>, memref<128x256xf32, #tpu.memory_space<vmem>>, index, index) -> ()
      "tpu.yield"() : () -> ()
    }) : () -> ()
    return
  }
}
