// inputs: x
// outputs: y
module {
  func.func @k(%arg0: memref<32x128xf32, #tpu.memory_space<any>>, %arg1: memref<32x128xf32, #tpu.memory_space<any>>) {
    %c4_i32 = arith.constant 4 : i32
    "tes.parallel"(%c4_i32) ({
    ^bb0(%arg2: i32):
      %c8_i32 = arith.constant 8 : i32
      %0 = arith.muli %arg2, %c8_i32 : i32
      %c0_i32 = arith.constant 0 : i32
      %1 = "tpu.memref_slice"(%arg1, %0, %c0_i32) {operandSegmentSizes = array<i32: 1, 2, 0>} : (memref<32x128xf32, #tpu.memory_space<any>>, i32, i32) -> memref<8x128xf32, #tpu.memory_space<any>>
      %c8_i32_0 = arith.constant 8 : i32
      %2 = arith.muli %arg2, %c8_i32_0 : i32
      %c0_i32_1 = arith.constant 0 : i32
      %3 = "tpu.memref_slice"(%arg0, %2, %c0_i32_1) {operandSegmentSizes = array<i32: 1, 2, 0>} : (memref<32x128xf32, #tpu.memory_space<any>>, i32, i32) -> memref<8x128xf32, #tpu.memory_space<any>>
      %cst = arith.constant dense<0.000000e+00> : vector<8x128xf32>
      %4 = "tes.pipeline"(%arg0, %cst) ({
        "tes.yield"(%2, %c0_i32_1) : (i32, i32) -> ()
      }, {
      ^bb0(%arg3: memref<8x128xf32, #tpu.memory_space<vmem>>, %arg4: vector<8x128xf32>):
        %5 = "tes.load"(%arg3) : (memref<8x128xf32, #tpu.memory_space<vmem>>) -> vector<8x128xf32>
        "tes.yield"(%5) : (vector<8x128xf32>) -> ()
      }) {names = [], windows = [{buffers = 2 : i32, clip = true, direction = "in", name = "x_block"}]} : (memref<32x128xf32, #tpu.memory_space<any>>, vector<8x128xf32>) -> vector<8x128xf32>
      "tes.pipeline"(%arg1) ({
        "tes.yield"(%0, %c0_i32) : (i32, i32) -> ()
      }, {
      ^bb0(%arg3: memref<8x128xf32, #tpu.memory_space<vmem>>):
        "tes.store"(%4, %arg3) : (vector<8x128xf32>, memref<8x128xf32, #tpu.memory_space<vmem>>) -> ()
        "tes.yield"() : () -> ()
      }) {names = [], windows = [{buffers = 2 : i32, clip = true, direction = "out", name = "y_block"}]} : (memref<32x128xf32, #tpu.memory_space<any>>) -> ()
      "tes.yield"() : () -> ()
    }) {names = ["i"]} : (i32) -> ()
    return
  }
}
