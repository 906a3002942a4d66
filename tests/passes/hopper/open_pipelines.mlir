// inputs: x
// outputs: y
module {
  func.func @k(%arg0: memref<512xf32, 1>, %arg1: memref<512xf32, 1>) {
    %c4_i32 = arith.constant 4 : i32
    %c0_i32 = arith.constant 0 : i32
    %c1_i32 = arith.constant 1 : i32
    scf.for %arg2 = %c0_i32 to %c4_i32 step %c1_i32  : i32 {
      %c128_i32 = arith.constant 128 : i32
      %0 = arith.muli %arg2, %c128_i32 : i32
      %c128_i32_0 = arith.constant 128 : i32
      %1 = arith.muli %arg2, %c128_i32_0 : i32
      %2 = "tes.slice"(%arg0, %0) {tes.name = "a", tes.stages = 3 : i32} : (memref<512xf32, 1>, i32) -> memref<128xf32, 1>
      %3 = "tes.slice"(%arg1, %1) {tes.name = "o", tes.stages = 2 : i32} : (memref<512xf32, 1>, i32) -> memref<128xf32, 1>
      %4 = "tes.load"(%2) : (memref<128xf32, 1>) -> vector<128xf32>
      "tes.store"(%4, %3) : (vector<128xf32>, memref<128xf32, 1>) -> ()
    }
    return
  }
}
