"builtin.module"() ({
  "func.func"() <{function_type = (memref<8x128xf32, #tpu.memory_space<vmem>>, memref<16x128xf32, #tpu.memory_space<vmem>>, memref<16x128xf32, #tpu.memory_space<vmem>>, memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> (), sym_name = "kernel"}> ({
  ^bb0(%arg0: memref<8x128xf32, #tpu.memory_space<vmem>>, %arg1: memref<16x128xf32, #tpu.memory_space<vmem>>, %arg2: memref<16x128xf32, #tpu.memory_space<vmem>>, %arg3: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, %arg4: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>):
    %0 = "tpu.device_id"() : () -> i32
    %1 = "arith.constant"() <{value = 4 : i32}> : () -> i32
    %2 = "arith.constant"() <{value = 1 : i32}> : () -> i32
    %3 = "arith.divsi"(%0, %2) : (i32, i32) -> i32
    %4 = "arith.remsi"(%3, %1) : (i32, i32) -> i32
    %5 = "arith.constant"() <{value = 0.000000e+00 : f32}> : () -> f32
    %6 = "vector.broadcast"(%5) : (f32) -> vector<16x128xf32>
    %7 = "arith.constant"() <{value = 0 : index}> : () -> index
    %8 = "arith.constant"() <{value = 0 : index}> : () -> index
    %9 = "vector.load"(%arg2, %7, %8) : (memref<16x128xf32, #tpu.memory_space<vmem>>, index, index) -> vector<16x128xf32>
    %10 = "vector.shape_cast"(%9) : (vector<16x128xf32>) -> vector<16x128xf32>
    %11 = "vector.shape_cast"(%6) : (vector<16x128xf32>) -> vector<16x128xf32>
    "tpu.vector_store"(%11, %arg2, %7, %8) {add = false, operandSegmentSizes = array<i32: 1, 1, 2, 0>, strides = array<i32>} : (vector<16x128xf32>, memref<16x128xf32, #tpu.memory_space<vmem>>, index, index) -> ()
    %12 = "tpu.sem_barrier"() : () -> memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>
    %13 = "arith.constant"() <{value = 4 : i32}> : () -> i32
    %14 = "arith.addi"(%4, %13) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %15 = "arith.constant"() <{value = 1 : i32}> : () -> i32
    %16 = "arith.subi"(%14, %15) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %17 = "arith.constant"() <{value = 4 : i32}> : () -> i32
    %18 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %19 = "arith.cmpi"(%17, %18) <{predicate = 0 : i64}> : (i32, i32) -> i1
    %20 = "arith.constant"() <{value = 1 : i32}> : () -> i32
    %21 = "arith.select"(%19, %20, %17) : (i1, i32, i32) -> i32
    %22 = "arith.remsi"(%16, %21) : (i32, i32) -> i32
    %23 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %24 = "arith.cmpi"(%22, %23) <{predicate = 1 : i64}> : (i32, i32) -> i1
    %25 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %26 = "arith.cmpi"(%22, %25) <{predicate = 2 : i64}> : (i32, i32) -> i1
    %27 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %28 = "arith.cmpi"(%21, %27) <{predicate = 2 : i64}> : (i32, i32) -> i1
    %29 = "arith.xori"(%26, %28) : (i1, i1) -> i1
    %30 = "arith.andi"(%29, %24) : (i1, i1) -> i1
    %31 = "arith.addi"(%22, %21) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %32 = "arith.select"(%30, %31, %22) : (i1, i32, i32) -> i32
    %33 = "arith.constant"() <{value = 1 : i32}> : () -> i32
    %34 = "arith.constant"() <{value = 1 : i32}> : () -> i32
    %35 = "arith.muli"(%32, %34) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %36 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %37 = "arith.addi"(%36, %35) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "tpu.sem_signal"(%12, %33, %37) {operandSegmentSizes = array<i32: 1, 1, 1, 0>} : (memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>, i32, i32) -> ()
    %38 = "arith.constant"() <{value = 1 : i32}> : () -> i32
    %39 = "arith.constant"() <{value = true}> : () -> i1
    "tpu.sem_wait"(%12, %38) : (memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>, i32) -> ()
    %40 = "arith.constant"() <{value = 1 : i32}> : () -> i32
    %41 = "arith.addi"(%4, %40) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %42 = "arith.constant"() <{value = 4 : i32}> : () -> i32
    %43 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %44 = "arith.cmpi"(%42, %43) <{predicate = 0 : i64}> : (i32, i32) -> i1
    %45 = "arith.constant"() <{value = 1 : i32}> : () -> i32
    %46 = "arith.select"(%44, %45, %42) : (i1, i32, i32) -> i32
    %47 = "arith.remsi"(%41, %46) : (i32, i32) -> i32
    %48 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %49 = "arith.cmpi"(%47, %48) <{predicate = 1 : i64}> : (i32, i32) -> i1
    %50 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %51 = "arith.cmpi"(%47, %50) <{predicate = 2 : i64}> : (i32, i32) -> i1
    %52 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %53 = "arith.cmpi"(%46, %52) <{predicate = 2 : i64}> : (i32, i32) -> i1
    %54 = "arith.xori"(%51, %53) : (i1, i1) -> i1
    %55 = "arith.andi"(%54, %49) : (i1, i1) -> i1
    %56 = "arith.addi"(%47, %46) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %57 = "arith.select"(%55, %56, %47) : (i1, i32, i32) -> i32
    %58 = "arith.constant"() <{value = 1 : i32}> : () -> i32
    %59 = "arith.muli"(%57, %58) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %60 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %61 = "arith.addi"(%60, %59) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %62 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %63 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %64 = "tpu.memref_slice"(%arg2, %62, %63) {operandSegmentSizes = array<i32: 1, 2, 0>} : (memref<16x128xf32, #tpu.memory_space<vmem>>, i32, i32) -> memref<8x128xf32, #tpu.memory_space<vmem>>
    "tpu.enqueue_dma"(%arg0, %arg3, %64, %arg4, %61) {operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 0>, priority = 0 : i32, strict_ordering = false} : (memref<8x128xf32, #tpu.memory_space<vmem>>, memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, memref<8x128xf32, #tpu.memory_space<vmem>>, memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, i32) -> ()
    %65 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %66 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %67 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %68 = "tpu.memref_slice"(%arg2, %66, %67) {operandSegmentSizes = array<i32: 1, 2, 0>} : (memref<16x128xf32, #tpu.memory_space<vmem>>, i32, i32) -> memref<8x128xf32, #tpu.memory_space<vmem>>
    "tpu.wait_dma2"(%arg3, %68, %arg0, %65, %65) {operandSegmentSizes = array<i32: 1, 1, 1, 1, 1>, strict_ordering = false} : (memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, memref<8x128xf32, #tpu.memory_space<vmem>>, memref<8x128xf32, #tpu.memory_space<vmem>>, i32, i32) -> ()
    %69 = "arith.constant"() <{value = 1 : i32}> : () -> i32
    %70 = "arith.muli"(%57, %69) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %71 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %72 = "arith.addi"(%71, %70) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %73 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %74 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %75 = "tpu.memref_slice"(%arg2, %73, %74) {operandSegmentSizes = array<i32: 1, 2, 0>} : (memref<16x128xf32, #tpu.memory_space<vmem>>, i32, i32) -> memref<8x128xf32, #tpu.memory_space<vmem>>
    "tpu.wait_dma2"(%arg4, %arg0, %75, %72) {operandSegmentSizes = array<i32: 1, 1, 1, 1, 0>, strict_ordering = false} : (memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, memref<8x128xf32, #tpu.memory_space<vmem>>, memref<8x128xf32, #tpu.memory_space<vmem>>, i32) -> ()
    %76 = "arith.constant"() <{value = 0 : index}> : () -> index
    %77 = "arith.constant"() <{value = 0 : index}> : () -> index
    %78 = "vector.load"(%arg2, %76, %77) : (memref<16x128xf32, #tpu.memory_space<vmem>>, index, index) -> vector<16x128xf32>
    %79 = "arith.constant"() <{value = 0 : index}> : () -> index
    %80 = "arith.constant"() <{value = 0 : index}> : () -> index
    %81 = "vector.load"(%arg1, %79, %80) : (memref<16x128xf32, #tpu.memory_space<vmem>>, index, index) -> vector<16x128xf32>
    "tpu.vector_store"(%78, %arg1, %79, %80) {add = false, operandSegmentSizes = array<i32: 1, 1, 2, 0>, strides = array<i32>} : (vector<16x128xf32>, memref<16x128xf32, #tpu.memory_space<vmem>>, index, index) -> ()
    "func.return"() : () -> ()
  }) {dimension_semantics = [], scalar_prefetch = 0 : i64, scratch_operands = 3 : i64, tpu.core_type = #tpu.core_type<tc>} : () -> ()
}) : () -> ()
