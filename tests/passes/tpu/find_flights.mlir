// inputs: x (read in flight), done
// outputs: y (written in flight), done (aliases done)
module {
  func.func @begin(%arg0: memref<8x128xf32, #tpu.memory_space<any>>, %arg1: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, %arg2: memref<8x128xf32, #tpu.memory_space<any>>, %arg3: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) {
    "tpu.enqueue_dma"(%arg0, %arg2, %arg3) {operandSegmentSizes = array<i32: 1, 0, 1, 1, 0, 0>, priority = 0 : i32, strict_ordering = false} : (memref<8x128xf32, #tpu.memory_space<any>>, memref<8x128xf32, #tpu.memory_space<any>>, memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> ()
    return
  }
}
// inputs: x, y, done
// outputs: y (aliases y), done (aliases done)
module {
  func.func @end(%arg0: memref<8x128xf32, #tpu.memory_space<any>>, %arg1: memref<8x128xf32, #tpu.memory_space<any>>, %arg2: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, %arg3: memref<8x128xf32, #tpu.memory_space<any>>, %arg4: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) {
    "tpu.wait_dma2"(%arg4, %arg0, %arg3) {operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>, strict_ordering = false} : (memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, memref<8x128xf32, #tpu.memory_space<any>>, memref<8x128xf32, #tpu.memory_space<any>>) -> ()
    return
  }
}
