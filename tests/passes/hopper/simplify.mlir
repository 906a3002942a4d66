// outputs: y
module {
  func.func @k(%arg0: memref<4xi32, 1>) attributes {hopper.grid = array<i64: 4, 1, 1>, hopper.warpgroups = 1 : i32} {
    %0 = "hopper.block_id"() {axis = 0 : i32} : () -> i32
    "hopper.check_index"(%0) {array = "y", dimension = 0 : i32, limit = 4 : i32} : (i32) -> ()
    "hopper.store_box"(%arg0, %0, %0) {box = array<i64: 1>} : (memref<4xi32, 1>, i32, i32) -> ()
    return
  }
}
