// outputs: y, z
module {
  func.func @k(%arg0: memref<32x128xf32, #tpu.memory_space<any>>, %arg1: memref<8x128xf32, #tpu.memory_space<any>>) {
    %c4_i32 = arith.constant 4 : i32
    "tes.parallel"(%c4_i32) ({
    ^bb0(%arg2: i32):
      %cst = arith.constant dense<1.000000e+00> : vector<8x128xf32>
      %c0_i32 = arith.constant 0 : i32
      %c8_i32 = arith.constant 8 : i32
      %0 = arith.muli %arg2, %c8_i32 : i32
      "tes.pipeline"(%arg0) ({
        "tes.yield"(%0, %c0_i32) : (i32, i32) -> ()
      }, {
      ^bb0(%arg3: memref<8x128xf32, #tpu.memory_space<vmem>>):
        "tes.store"(%cst, %arg3) : (vector<8x128xf32>, memref<8x128xf32, #tpu.memory_space<vmem>>) -> ()
        "tes.yield"() : () -> ()
      }) {names = [], overlapped = true, windows = [{buffers = 2 : i32, clip = true, direction = "out", name = "y_block"}]} : (memref<32x128xf32, #tpu.memory_space<any>>) -> ()
      %1 = arith.cmpi eq, %arg2, %c0_i32 : i32
      scf.if %1 {
        "tes.pipeline"(%arg1) ({
          %c0_i32_0 = arith.constant 0 : i32
          "tes.yield"(%c0_i32_0, %c0_i32_0) : (i32, i32) -> ()
        }, {
        ^bb0(%arg3: memref<8x128xf32, #tpu.memory_space<vmem>>):
          "tes.store"(%cst, %arg3) : (vector<8x128xf32>, memref<8x128xf32, #tpu.memory_space<vmem>>) -> ()
          "tes.yield"() : () -> ()
        }) {names = [], windows = [{buffers = 2 : i32, clip = true, direction = "out", name = "z_block"}]} : (memref<8x128xf32, #tpu.memory_space<any>>) -> ()
      }
      "tes.yield"() : () -> ()
    }) {names = ["i"]} : (i32) -> ()
    return
  }
}
