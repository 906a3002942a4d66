// inputs: x
// outputs: y
module {
  func.func @k(%arg0: memref<128x128xf32, 1>, %arg1: memref<128x128xf32, 1>) {
    %0 = "hopper.block_id"() {axis = 1 : i32} : () -> i32
    %c0_i32 = arith.constant 0 : i32
    %c32_i32 = arith.constant 32 : i32
    %1 = arith.muli %0, %c32_i32 : i32
    %2 = "hopper.load_box"(%arg0, %1, %c0_i32) {box = array<i64: 32, 128>} : (memref<128x128xf32, 1>, i32, i32) -> vector<32x128xf32>
    %c32_i32_0 = arith.constant 32 : i32
    %3 = arith.muli %0, %c32_i32_0 : i32
    "hopper.store_box"(%arg1, %2, %3, %c0_i32) {box = array<i64: 32, 128>} : (memref<128x128xf32, 1>, vector<32x128xf32>, i32, i32) -> ()
    return
  }
}
