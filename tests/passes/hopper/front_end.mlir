// inputs: x
// outputs: y
module {
  func.func @k(%arg0: memref<4x128xf32, 1>, %arg1: memref<4x128xf32, 1>) {
    %c4_i32 = arith.constant 4 : i32
    "tes.parallel"(%c4_i32) ({
    ^bb0(%arg2: i32):
      %c0_i32 = arith.constant 0 : i32
      %0 = "tes.slice"(%arg1, %arg2, %c0_i32) : (memref<4x128xf32, 1>, i32, i32) -> memref<1x128xf32, 1>
      %1 = "tes.squeeze"(%0) : (memref<1x128xf32, 1>) -> memref<128xf32, 1>
      %c0_i32_0 = arith.constant 0 : i32
      %2 = "tes.slice"(%arg0, %arg2, %c0_i32_0) : (memref<4x128xf32, 1>, i32, i32) -> memref<1x128xf32, 1>
      %3 = "tes.squeeze"(%2) : (memref<1x128xf32, 1>) -> memref<128xf32, 1>
      %4 = "tes.load"(%3) : (memref<128xf32, 1>) -> vector<128xf32>
      "tes.store"(%4, %1) : (vector<128xf32>, memref<128xf32, 1>) -> ()
      "tes.yield"() : () -> ()
    }) {names = ["i"]} : (i32) -> ()
    return
  }
}
