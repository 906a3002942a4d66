// outputs: y
// scratch: ready
// cores: 2
// starts with a barrier over all devices
module {
  func.func @k(%arg0: memref<8x128xf32, #tpu.memory_space<any>>, %arg1: memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>) {
    "tpu.region"() ({
      %c0_i32 = arith.constant 0 : i32
      %c1_i32 = arith.constant 1 : i32
      %0 = "tpu.sem_alloc"() {tes.name = "device_barrier_passed"} : () -> memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>
      %1 = "tes.core_id"() : () -> i32
      %2 = arith.cmpi eq, %1, %c0_i32 : i32
      scf.if %2 {
        "tpu.sem_signal"(%0, %c1_i32, %c1_i32) {operandSegmentSizes = array<i32: 1, 1, 0, 1>} : (memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>, i32, i32) -> ()
      }
      %3 = arith.cmpi ne, %1, %c0_i32 : i32
      scf.if %3 {
        "tpu.sem_wait"(%0, %c1_i32) : (memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>, i32) -> ()
      }
      %4 = "tpu.device_id"() : () -> i32
      %5 = arith.subi %c1_i32, %4 : i32
      "tpu.sem_signal"(%arg1, %c1_i32, %5, %1) {operandSegmentSizes = array<i32: 1, 1, 1, 1>} : (memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>, i32, i32, i32) -> ()
      "tpu.sem_wait"(%arg1, %c1_i32) : (memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>, i32) -> ()
      "tpu.yield"() : () -> ()
    }) : () -> ()
    return
  }
}
