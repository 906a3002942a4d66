// inputs: x
// outputs: y
module {
  func.func @k(%arg0: memref<32x128xf32, #tpu.memory_space<any>>, %arg1: memref<32x128xf32, #tpu.memory_space<any>>) {
    %c4_i32 = arith.constant 4 : i32
    "tes.pipeline"(%c4_i32, %arg0, %arg1) ({
    ^bb0(%arg2: i32):
      %c8_i32 = arith.constant 8 : i32
      %0 = arith.muli %arg2, %c8_i32 : i32
      %c0_i32 = arith.constant 0 : i32
      %c8_i32_0 = arith.constant 8 : i32
      %1 = arith.muli %arg2, %c8_i32_0 : i32
      %c0_i32_1 = arith.constant 0 : i32
      "tes.yield"(%0, %c0_i32, %1, %c0_i32_1) : (i32, i32, i32, i32) -> ()
    }, {
    ^bb0(%arg2: i32, %arg3: memref<8x128xf32, #tpu.memory_space<vmem>>, %arg4: memref<8x128xf32, #tpu.memory_space<vmem>>):
      %0 = "tes.load"(%arg3) : (memref<8x128xf32, #tpu.memory_space<vmem>>) -> vector<8x128xf32>
      "tes.store"(%0, %arg4) : (vector<8x128xf32>, memref<8x128xf32, #tpu.memory_space<vmem>>) -> ()
      "tes.yield"() : () -> ()
    }) {names = ["i"], windows = [{buffers = 2 : i32, direction = "in", name = "a"}, {buffers = 2 : i32, direction = "out", name = "o"}]} : (i32, memref<32x128xf32, #tpu.memory_space<any>>, memref<32x128xf32, #tpu.memory_space<any>>) -> ()
    return
  }
}
