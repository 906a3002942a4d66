// outputs: y
// cores: 2
module {
  func.func @k(%arg0: memref<32x128xf32, #tpu.memory_space<any>>) {
    %c4_i32 = arith.constant 4 : i32
    "tes.parallel"(%c4_i32) ({
    ^bb0(%arg1: i32):
      %c8_i32 = arith.constant 8 : i32
      %0 = arith.muli %arg1, %c8_i32 : i32
      %c0_i32 = arith.constant 0 : i32
      %1 = "tpu.memref_slice"(%arg0, %0, %c0_i32) {operandSegmentSizes = array<i32: 1, 2, 0>} : (memref<32x128xf32, #tpu.memory_space<any>>, i32, i32) -> memref<8x128xf32, #tpu.memory_space<any>>
      %cst = arith.constant dense<1.000000e+00> : vector<8x128xf32>
      "tes.store"(%cst, %1) : (vector<8x128xf32>, memref<8x128xf32, #tpu.memory_space<any>>) -> ()
      "tes.yield"() : () -> ()
    }) {names = ["i"]} : (i32) -> ()
    return
  }
}
