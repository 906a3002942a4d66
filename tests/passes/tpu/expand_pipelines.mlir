// inputs: x
// outputs: y
module {
  func.func @k(%arg0: memref<32x128xf32, #tpu.memory_space<any>>, %arg1: memref<8x128xf32, #tpu.memory_space<vmem>>) {
    %c4_i32 = arith.constant 4 : i32
    "tpu.region"() ({
      %c-1_i32 = arith.constant -1 : i32
      %c2_i32 = arith.constant 2 : i32
      %c3_i32 = arith.constant 3 : i32
      %c1_i32 = arith.constant 1 : i32
      %c8_i32 = arith.constant 8 : i32
      %c0_i32 = arith.constant 0 : i32
      %alloca = memref.alloca() {tes.name = "a"} : memref<2x8x128xf32, #tpu.memory_space<vmem>>
      %0 = "tpu.sem_alloc"() {tes.name = "a_sem"} : () -> memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %1 = "tpu.memref_slice"(%arg0, %c0_i32, %c0_i32) {operandSegmentSizes = array<i32: 1, 2, 0>} : (memref<32x128xf32, #tpu.memory_space<any>>, i32, i32) -> memref<8x128xf32, #tpu.memory_space<any>>
      %2 = "tpu.memref_slice"(%alloca, %c0_i32, %c0_i32, %c0_i32) {operandSegmentSizes = array<i32: 1, 3, 0>} : (memref<2x8x128xf32, #tpu.memory_space<vmem>>, i32, i32, i32) -> memref<1x8x128xf32, #tpu.memory_space<vmem>>
      %3 = "tpu.memref_squeeze"(%2) : (memref<1x8x128xf32, #tpu.memory_space<vmem>>) -> memref<8x128xf32, #tpu.memory_space<vmem>>
      %4 = "tpu.memref_slice"(%0, %c0_i32) {operandSegmentSizes = array<i32: 1, 1, 0>} : (memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, i32) -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %5 = "tpu.memref_squeeze"(%4) : (memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      "tpu.enqueue_dma"(%1, %3, %5) {operandSegmentSizes = array<i32: 1, 0, 1, 1, 0, 0>, priority = 0 : i32, strict_ordering = false, tes.purpose = "the compiler's copy that fetches a block of a"} : (memref<8x128xf32, #tpu.memory_space<any>>, memref<8x128xf32, #tpu.memory_space<vmem>>, memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> ()
      %6:2 = scf.for %arg2 = %c0_i32 to %c4_i32 step %c1_i32 iter_args(%arg3 = %c0_i32, %arg4 = %c1_i32) -> (i32, i32)  : i32 {
        "tes.step"(%arg2) {names = ["i"]} : (i32) -> ()
        %7 = arith.muli %arg2, %c8_i32 : i32
        %8 = arith.addi %arg2, %c1_i32 : i32
        %9 = arith.minsi %8, %c3_i32 : i32
        %10 = arith.muli %9, %c8_i32 : i32
        %11 = arith.cmpi ne, %7, %10 : i32
        scf.if %11 {
          %27 = "tpu.memref_slice"(%arg0, %10, %c0_i32) {operandSegmentSizes = array<i32: 1, 2, 0>} : (memref<32x128xf32, #tpu.memory_space<any>>, i32, i32) -> memref<8x128xf32, #tpu.memory_space<any>>
          %28 = arith.remui %arg4, %c2_i32 : i32
          %29 = "tpu.memref_slice"(%alloca, %28, %c0_i32, %c0_i32) {operandSegmentSizes = array<i32: 1, 3, 0>} : (memref<2x8x128xf32, #tpu.memory_space<vmem>>, i32, i32, i32) -> memref<1x8x128xf32, #tpu.memory_space<vmem>>
          %30 = "tpu.memref_squeeze"(%29) : (memref<1x8x128xf32, #tpu.memory_space<vmem>>) -> memref<8x128xf32, #tpu.memory_space<vmem>>
          %31 = "tpu.memref_slice"(%0, %28) {operandSegmentSizes = array<i32: 1, 1, 0>} : (memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, i32) -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
          %32 = "tpu.memref_squeeze"(%31) : (memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
          "tpu.enqueue_dma"(%27, %30, %32) {operandSegmentSizes = array<i32: 1, 0, 1, 1, 0, 0>, priority = 0 : i32, strict_ordering = false, tes.purpose = "the compiler's copy that fetches a block of a"} : (memref<8x128xf32, #tpu.memory_space<any>>, memref<8x128xf32, #tpu.memory_space<vmem>>, memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> ()
        }
        %12 = arith.addi %arg4, %c1_i32 : i32
        %13 = arith.select %11, %12, %arg4 : i32
        %14 = arith.addi %arg2, %c-1_i32 : i32
        %15 = arith.maxsi %14, %c0_i32 : i32
        %16 = arith.muli %15, %c8_i32 : i32
        %17 = arith.cmpi eq, %arg2, %c0_i32 : i32
        %18 = arith.cmpi ne, %16, %7 : i32
        %19 = arith.ori %17, %18 : i1
        scf.if %19 {
          %27 = "tpu.memref_slice"(%arg0, %7, %c0_i32) {operandSegmentSizes = array<i32: 1, 2, 0>} : (memref<32x128xf32, #tpu.memory_space<any>>, i32, i32) -> memref<8x128xf32, #tpu.memory_space<any>>
          %28 = arith.remui %arg3, %c2_i32 : i32
          %29 = "tpu.memref_slice"(%alloca, %28, %c0_i32, %c0_i32) {operandSegmentSizes = array<i32: 1, 3, 0>} : (memref<2x8x128xf32, #tpu.memory_space<vmem>>, i32, i32, i32) -> memref<1x8x128xf32, #tpu.memory_space<vmem>>
          %30 = "tpu.memref_squeeze"(%29) : (memref<1x8x128xf32, #tpu.memory_space<vmem>>) -> memref<8x128xf32, #tpu.memory_space<vmem>>
          %31 = "tpu.memref_slice"(%0, %28) {operandSegmentSizes = array<i32: 1, 1, 0>} : (memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, i32) -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
          %32 = "tpu.memref_squeeze"(%31) : (memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
          "tpu.wait_dma2"(%32, %27, %30) {operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>, strict_ordering = false, tes.purpose = "the compiler's copy that fetches a block of a"} : (memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, memref<8x128xf32, #tpu.memory_space<any>>, memref<8x128xf32, #tpu.memory_space<vmem>>) -> ()
        }
        %20 = arith.addi %arg3, %c1_i32 : i32
        %21 = arith.select %19, %20, %arg3 : i32
        %22 = arith.addi %21, %c-1_i32 : i32
        %23 = arith.remui %22, %c2_i32 : i32
        %24 = "tpu.memref_slice"(%alloca, %23, %c0_i32, %c0_i32) {operandSegmentSizes = array<i32: 1, 3, 0>} : (memref<2x8x128xf32, #tpu.memory_space<vmem>>, i32, i32, i32) -> memref<1x8x128xf32, #tpu.memory_space<vmem>>
        %25 = "tpu.memref_squeeze"(%24) : (memref<1x8x128xf32, #tpu.memory_space<vmem>>) -> memref<8x128xf32, #tpu.memory_space<vmem>>
        %26 = "tes.load"(%25) : (memref<8x128xf32, #tpu.memory_space<vmem>>) -> vector<8x128xf32>
        "tes.store"(%26, %arg1) : (vector<8x128xf32>, memref<8x128xf32, #tpu.memory_space<vmem>>) -> ()
        scf.yield %21, %13 : i32, i32
      }
      "tpu.yield"() : () -> ()
    }) : () -> ()
    return
  }
}
