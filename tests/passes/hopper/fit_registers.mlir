// outputs: y, z
module {
  func.func @k(%arg0: memref<8x128xf32, 1>, %arg1: memref<8x128xf32, 1>) attributes {hopper.grid = array<i64: 1, 1, 1>, hopper.warpgroups = 1 : i32} {
    %c0_i32 = arith.constant 0 : i32
    %cst = arith.constant dense<1.000000e+00> : vector<8x128xf32>
    "hopper.store_box"(%arg0, %cst, %c0_i32, %c0_i32) {box = array<i64: 8, 128>} : (memref<8x128xf32, 1>, vector<8x128xf32>, i32, i32) -> ()
    %cst_0 = arith.constant dense<1.000000e+00> : vector<8x128xf32>
    "hopper.store_box"(%arg1, %cst_0, %c0_i32, %c0_i32) {box = array<i64: 8, 128>} : (memref<8x128xf32, 1>, vector<8x128xf32>, i32, i32) -> ()
    return
  }
}
