// outputs: y
module {
  func.func @k(%arg0: memref<1xi32, 1>) attributes {hopper.grid = array<i64: 1, 1, 1>, hopper.warpgroups = 3 : i32} {
    "hopper.role"() ({
      "hopper.set_registers"() {change = -128 : i32, warpgroups = 3 : i32} : () -> ()
      %c1_i32 = arith.constant 1 : i32
      %c0_i32 = arith.constant 0 : i32
      "hopper.store_box"(%arg0, %c1_i32, %c0_i32) {box = array<i64: 1>} : (memref<1xi32, 1>, i32, i32) -> ()
      "tes.yield"() : () -> ()
    }) {count = 1 : i32, first = 0 : i32, registers = 40 : i32} : () -> ()
    "hopper.role"() ({
      "hopper.set_registers"() {change = 64 : i32, warpgroups = 3 : i32} : () -> ()
      "tes.yield"() : () -> ()
    }) {count = 2 : i32, first = 1 : i32, registers = 232 : i32} : () -> ()
    return
  }
}
