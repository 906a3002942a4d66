// outputs: y
// scratch: ready
module {
  func.func @k(%arg0: memref<1xi32, 1>, %arg1: memref<!hopper.barrier, 3>) attributes {hopper.cluster = 2 : i32, hopper.cluster_scope, hopper.grid = array<i64: 2>} {
    %c1_i32 = arith.constant 1 : i32
    %c0_i32 = arith.constant 0 : i32
    %0 = "hopper.block_id"() {axis = 0 : i32} : () -> i32
    %1 = arith.cmpi eq, %0, %c0_i32 : i32
    scf.if %1 {
      "hopper.store_box"(%arg0, %c1_i32, %c0_i32) {box = array<i64: 1>} : (memref<1xi32, 1>, i32, i32) -> ()
      "hopper.arrive"(%arg1) {multicast} : (memref<!hopper.barrier, 3>) -> ()
    }
    "hopper.wait"(%arg1, %c0_i32) : (memref<!hopper.barrier, 3>, i32) -> ()
    return
  }
}
