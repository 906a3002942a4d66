// inputs: x
// outputs: y
// cores: 2
module {
  func.func @k(%arg0: memref<5xi32, #tpu.memory_space<smem>>, %arg1: memref<8x128xf32, #tpu.memory_space<any>>) {
    "tpu.region"() ({
      %c0_i32 = arith.constant 0 : i32
      %c3_i32 = arith.constant 3 : i32
      %c1_i32 = arith.constant 1 : i32
      %c2_i32 = arith.constant 2 : i32
      %0 = "tes.core_id"() : () -> i32
      %1 = arith.muli %0, %c2_i32 : i32
      %2 = arith.cmpi slt, %0, %c1_i32 : i32
      %3 = arith.minsi %0, %c1_i32 : i32
      %4 = arith.addi %1, %3 : i32
      %5 = arith.select %2, %c3_i32, %c2_i32 : i32
      scf.for %arg2 = %c0_i32 to %5 step %c1_i32  : i32 {
        %6 = arith.addi %4, %arg2 : i32
        "tes.step"(%6) {names = ["i"]} : (i32) -> ()
        "tpu.region"() ({
          %alloca = memref.alloca() {tes.name = "s"} : memref<1xi32, #tpu.memory_space<smem>>
          %7 = "tpu.memref_squeeze"(%alloca) : (memref<1xi32, #tpu.memory_space<smem>>) -> memref<i32, #tpu.memory_space<smem>>
          %8 = "tpu.memref_slice"(%arg0, %6) {operandSegmentSizes = array<i32: 1, 1, 0>} : (memref<5xi32, #tpu.memory_space<smem>>, i32) -> memref<1xi32, #tpu.memory_space<smem>>
          %9 = "tpu.memref_squeeze"(%8) : (memref<1xi32, #tpu.memory_space<smem>>) -> memref<i32, #tpu.memory_space<smem>>
          %10 = "tes.load"(%9) : (memref<i32, #tpu.memory_space<smem>>) -> i32
          "tes.store"(%10, %7) : (i32, memref<i32, #tpu.memory_space<smem>>) -> ()
          "tpu.yield"() : () -> ()
        }) : () -> ()
      }
      "tpu.yield"() : () -> ()
    }) : () -> ()
    return
  }
}
