// inputs: n, x
// outputs: y
module {
  func.func @k(%arg0: memref<1xi32, 1>, %arg1: memref<512xf32, 1>, %arg2: memref<128xf32, 1>) {
    %c0_i32 = arith.constant 0 : i32
    %0 = "hopper.load_box"(%arg0, %c0_i32) {box = array<i64: 1>} : (memref<1xi32, 1>, i32) -> i32
    "hopper.check_index"(%0) {array = "x", dimension = 0 : i32, limit = 512 : i32} : (i32) -> ()
    %1 = "hopper.load_box"(%arg1, %0) {box = array<i64: 128>} : (memref<512xf32, 1>, i32) -> vector<128xf32>
    "hopper.store_box"(%arg2, %1, %c0_i32) {box = array<i64: 128>} : (memref<128xf32, 1>, vector<128xf32>, i32) -> ()
    return
  }
}
