// as it ships
// inputs: x
// outputs: y
module {
  func.func @k(%arg0: memref<1xi32, 1>, %arg1: memref<1xi32, 1>) attributes {hopper.grid = array<i64: 1, 1, 1>, hopper.warpgroups = 1 : i32} {
    %c0_i32 = arith.constant 0 : i32
    %0 = "hopper.load_box"(%arg0, %c0_i32) {box = array<i64: 1>} : (memref<1xi32, 1>, i32) -> i32
    "hopper.store_box"(%arg1, %0, %c0_i32) {box = array<i64: 1>} : (memref<1xi32, 1>, i32, i32) -> ()
    return
  }
}
// inputs: x
// outputs: y
module {
  func.func @k(%arg0: memref<1xi32, 1>, %arg1: memref<1xi32, 1>) attributes {hopper.grid = array<i64: 1, 1, 1>, hopper.warpgroups = 1 : i32} {
    %c7_i32 = arith.constant 7 : i32
    %c0_i32 = arith.constant 0 : i32
    %0 = "hopper.load_box"(%arg0, %c0_i32) {box = array<i64: 1>} : (memref<1xi32, 1>, i32) -> i32
    "tes.control"(%0) {kind = "assume"} : (i32) -> ()
    "hopper.store_box"(%arg1, %c7_i32, %c0_i32) {box = array<i64: 1>} : (memref<1xi32, 1>, i32, i32) -> ()
    return
  }
}
