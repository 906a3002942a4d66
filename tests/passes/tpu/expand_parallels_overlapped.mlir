// outputs: y
module {
  func.func @k(%arg0: memref<32x128xf32, #tpu.memory_space<any>>) {
    %c4_i32 = arith.constant 4 : i32
    "tpu.region"() ({
      %c3_i32 = arith.constant 3 : i32
      %c2_i32 = arith.constant 2 : i32
      %c-2_i32 = arith.constant -2 : i32
      %c8_i32 = arith.constant 8 : i32
      %c-1_i32 = arith.constant -1 : i32
      %cst = arith.constant dense<1.000000e+00> : vector<8x128xf32>
      %c0_i32 = arith.constant 0 : i32
      %c1_i32 = arith.constant 1 : i32
      %alloca = memref.alloca() {tes.name = "y_block", tes.why_unwritten = "an output's block is never read in, and starts unwritten whenever it moves"} : memref<2x8x128xf32, #tpu.memory_space<vmem>>
      %0 = "tpu.sem_alloc"() {tes.name = "y_block_sem"} : () -> memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %1 = scf.for %arg1 = %c0_i32 to %c4_i32 step %c1_i32 iter_args(%arg2 = %c0_i32) -> (i32)  : i32 {
        "tes.step"(%arg1) {names = ["i"]} : (i32) -> ()
        %4 = arith.addi %arg1, %c-1_i32 : i32
        %5 = arith.maxsi %4, %c0_i32 : i32
        %6 = arith.muli %5, %c8_i32 : i32
        %7 = arith.muli %arg1, %c8_i32 : i32
        %8 = arith.cmpi eq, %arg1, %c0_i32 : i32
        %9 = arith.cmpi ne, %5, %arg1 : i32
        %10 = arith.ori %8, %9 : i1
        %11 = arith.cmpi ne, %6, %7 : i32
        %12 = arith.ori %10, %11 : i1
        scf.if %12 {
          %27 = arith.cmpi sgt, %arg2, %c1_i32 : i32
          scf.if %27 {
            %31 = arith.addi %arg2, %c-2_i32 : i32
            %32 = "tpu.memref_slice"(%arg0, %c0_i32, %c0_i32) {operandSegmentSizes = array<i32: 1, 2, 0>} : (memref<32x128xf32, #tpu.memory_space<any>>, i32, i32) -> memref<8x128xf32, #tpu.memory_space<any>>
            %33 = arith.remui %31, %c2_i32 : i32
            %34 = "tpu.memref_slice"(%alloca, %33, %c0_i32, %c0_i32) {operandSegmentSizes = array<i32: 1, 3, 0>} : (memref<2x8x128xf32, #tpu.memory_space<vmem>>, i32, i32, i32) -> memref<1x8x128xf32, #tpu.memory_space<vmem>>
            %35 = "tpu.memref_squeeze"(%34) : (memref<1x8x128xf32, #tpu.memory_space<vmem>>) -> memref<8x128xf32, #tpu.memory_space<vmem>>
            %36 = "tpu.memref_slice"(%0, %33) {operandSegmentSizes = array<i32: 1, 1, 0>} : (memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, i32) -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
            %37 = "tpu.memref_squeeze"(%36) : (memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
            "tpu.wait_dma2"(%37, %35, %32) {operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>, strict_ordering = false, tes.purpose = "the compiler's copy that writes a block of y_block back"} : (memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, memref<8x128xf32, #tpu.memory_space<vmem>>, memref<8x128xf32, #tpu.memory_space<any>>) -> ()
          }
          %28 = arith.remui %arg2, %c2_i32 : i32
          %29 = "tpu.memref_slice"(%alloca, %28, %c0_i32, %c0_i32) {operandSegmentSizes = array<i32: 1, 3, 0>} : (memref<2x8x128xf32, #tpu.memory_space<vmem>>, i32, i32, i32) -> memref<1x8x128xf32, #tpu.memory_space<vmem>>
          %30 = "tpu.memref_squeeze"(%29) : (memref<1x8x128xf32, #tpu.memory_space<vmem>>) -> memref<8x128xf32, #tpu.memory_space<vmem>>
          "tes.discard"(%30) : (memref<8x128xf32, #tpu.memory_space<vmem>>) -> ()
        }
        %13 = arith.addi %arg2, %c1_i32 : i32
        %14 = arith.select %12, %13, %arg2 : i32
        %15 = arith.addi %14, %c-1_i32 : i32
        %16 = arith.remui %15, %c2_i32 : i32
        %17 = "tpu.memref_slice"(%alloca, %16, %c0_i32, %c0_i32) {operandSegmentSizes = array<i32: 1, 3, 0>} : (memref<2x8x128xf32, #tpu.memory_space<vmem>>, i32, i32, i32) -> memref<1x8x128xf32, #tpu.memory_space<vmem>>
        %18 = "tpu.memref_squeeze"(%17) : (memref<1x8x128xf32, #tpu.memory_space<vmem>>) -> memref<8x128xf32, #tpu.memory_space<vmem>>
        "tes.store"(%cst, %18) : (vector<8x128xf32>, memref<8x128xf32, #tpu.memory_space<vmem>>) -> ()
        %19 = arith.addi %arg1, %c1_i32 : i32
        %20 = arith.minsi %19, %c3_i32 : i32
        %21 = arith.muli %20, %c8_i32 : i32
        %22 = arith.cmpi eq, %arg1, %20 : i32
        %23 = arith.cmpi ne, %arg1, %20 : i32
        %24 = arith.cmpi ne, %7, %21 : i32
        %25 = arith.ori %23, %24 : i1
        %26 = arith.ori %22, %25 : i1
        scf.if %26 {
          %27 = "tpu.memref_slice"(%arg0, %7, %c0_i32) {operandSegmentSizes = array<i32: 1, 2, 0>} : (memref<32x128xf32, #tpu.memory_space<any>>, i32, i32) -> memref<8x128xf32, #tpu.memory_space<any>>
          %28 = "tpu.memref_slice"(%0, %16) {operandSegmentSizes = array<i32: 1, 1, 0>} : (memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, i32) -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
          %29 = "tpu.memref_squeeze"(%28) : (memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
          "tpu.enqueue_dma"(%18, %27, %29) {operandSegmentSizes = array<i32: 1, 0, 1, 1, 0, 0>, priority = 0 : i32, strict_ordering = false, tes.purpose = "the compiler's copy that writes a block of y_block back"} : (memref<8x128xf32, #tpu.memory_space<vmem>>, memref<8x128xf32, #tpu.memory_space<any>>, memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> ()
        }
        scf.yield %14 : i32
      }
      %2 = arith.cmpi sgt, %1, %c1_i32 : i32
      scf.if %2 {
        %4 = arith.addi %1, %c-2_i32 : i32
        %5 = "tpu.memref_slice"(%arg0, %c0_i32, %c0_i32) {operandSegmentSizes = array<i32: 1, 2, 0>} : (memref<32x128xf32, #tpu.memory_space<any>>, i32, i32) -> memref<8x128xf32, #tpu.memory_space<any>>
        %6 = arith.remui %4, %c2_i32 : i32
        %7 = "tpu.memref_slice"(%alloca, %6, %c0_i32, %c0_i32) {operandSegmentSizes = array<i32: 1, 3, 0>} : (memref<2x8x128xf32, #tpu.memory_space<vmem>>, i32, i32, i32) -> memref<1x8x128xf32, #tpu.memory_space<vmem>>
        %8 = "tpu.memref_squeeze"(%7) : (memref<1x8x128xf32, #tpu.memory_space<vmem>>) -> memref<8x128xf32, #tpu.memory_space<vmem>>
        %9 = "tpu.memref_slice"(%0, %6) {operandSegmentSizes = array<i32: 1, 1, 0>} : (memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, i32) -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
        %10 = "tpu.memref_squeeze"(%9) : (memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
        "tpu.wait_dma2"(%10, %8, %5) {operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>, strict_ordering = false, tes.purpose = "the compiler's copy that writes a block of y_block back"} : (memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, memref<8x128xf32, #tpu.memory_space<vmem>>, memref<8x128xf32, #tpu.memory_space<any>>) -> ()
      }
      %3 = arith.cmpi sgt, %1, %c0_i32 : i32
      scf.if %3 {
        %4 = arith.addi %1, %c-1_i32 : i32
        %5 = "tpu.memref_slice"(%arg0, %c0_i32, %c0_i32) {operandSegmentSizes = array<i32: 1, 2, 0>} : (memref<32x128xf32, #tpu.memory_space<any>>, i32, i32) -> memref<8x128xf32, #tpu.memory_space<any>>
        %6 = arith.remui %4, %c2_i32 : i32
        %7 = "tpu.memref_slice"(%alloca, %6, %c0_i32, %c0_i32) {operandSegmentSizes = array<i32: 1, 3, 0>} : (memref<2x8x128xf32, #tpu.memory_space<vmem>>, i32, i32, i32) -> memref<1x8x128xf32, #tpu.memory_space<vmem>>
        %8 = "tpu.memref_squeeze"(%7) : (memref<1x8x128xf32, #tpu.memory_space<vmem>>) -> memref<8x128xf32, #tpu.memory_space<vmem>>
        %9 = "tpu.memref_slice"(%0, %6) {operandSegmentSizes = array<i32: 1, 1, 0>} : (memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, i32) -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
        %10 = "tpu.memref_squeeze"(%9) : (memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
        "tpu.wait_dma2"(%10, %8, %5) {operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>, strict_ordering = false, tes.purpose = "the compiler's copy that writes a block of y_block back"} : (memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, memref<8x128xf32, #tpu.memory_space<vmem>>, memref<8x128xf32, #tpu.memory_space<any>>) -> ()
      }
      "tpu.yield"() : () -> ()
    }) : () -> ()
    return
  }
}
