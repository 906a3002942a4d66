// inputs: x
// outputs: y
module {
  func.func @k(%arg0: memref<8x128xf32, 1>, %arg1: memref<8x128xf32, 1>) attributes {hopper.blocks = 3 : i32, hopper.grid = array<i64: 3, 1, 1>} {
    %c0_i32 = arith.constant 0 : i32
    %c3_i32 = arith.constant 3 : i32
    %c8_i32 = arith.constant 8 : i32
    %0 = "hopper.block_id"() {axis = 0 : i32} : () -> i32
    scf.for %arg2 = %0 to %c8_i32 step %c3_i32  : i32 {
      "hopper.check_index"(%arg2) {array = "x", dimension = 0 : i32, limit = 8 : i32} : (i32) -> ()
      %1 = "hopper.load_box"(%arg0, %arg2, %c0_i32) {box = array<i64: 1, 128>} : (memref<8x128xf32, 1>, i32, i32) -> vector<128xf32>
      "hopper.check_index"(%arg2) {array = "y", dimension = 0 : i32, limit = 8 : i32} : (i32) -> ()
      "hopper.store_box"(%arg1, %1, %arg2, %c0_i32) {box = array<i64: 1, 128>} : (memref<8x128xf32, 1>, vector<128xf32>, i32, i32) -> ()
    }
    return
  }
}
