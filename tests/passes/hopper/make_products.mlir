// inputs: a, b
// outputs: c
// scratch: x, y
module {
  func.func @k(%arg0: memref<64x256xf16, 1>, %arg1: memref<256x8xf16, 1>, %arg2: memref<64x8xf32, 1>, %arg3: memref<2x64x64xf16, 3>, %arg4: memref<2x64x8xf16, 3>) {
    %c64_i32 = arith.constant 64 : i32
    %cst = arith.constant dense<0.000000e+00> : vector<64x8xf32>
    %c4_i32 = arith.constant 4 : i32
    %c0_i32 = arith.constant 0 : i32
    %c1_i32 = arith.constant 1 : i32
    %0 = scf.for %arg5 = %c0_i32 to %c4_i32 step %c1_i32 iter_args(%arg6 = %cst) -> (vector<64x8xf32>)  : i32 {
      %1 = arith.muli %arg5, %c64_i32 : i32
      "hopper.check_index"(%1) {array = "a", dimension = 1 : i32, limit = 256 : i32} : (i32) -> ()
      "hopper.check_index"(%1) {array = "b", dimension = 0 : i32, limit = 256 : i32} : (i32) -> ()
      %2 = "hopper.fetch"(%arg0, %c0_i32, %1) {box = array<i64: 64, 64>, buffer = 3 : i32, ring = 0 : i32} : (memref<64x256xf16, 1>, i32, i32) -> memref<64x64xf16, 3>
      %3 = "hopper.fetch"(%arg1, %1, %c0_i32) {box = array<i64: 64, 8>, buffer = 4 : i32, ring = 0 : i32} : (memref<256x8xf16, 1>, i32, i32) -> memref<64x8xf16, 3>
      %4 = "hopper.wgmma"(%2, %3, %arg6) : (memref<64x64xf16, 3>, memref<64x8xf16, 3>, vector<64x8xf32>) -> vector<64x8xf32>
      "hopper.wgmma_wait"() {pending = 1 : i32} : () -> ()
      "hopper.release"() {ring = 0 : i32, when = 1 : i32} : () -> ()
      scf.yield %4 : vector<64x8xf32>
    }
    "hopper.wgmma_wait"() {pending = 0 : i32} : () -> ()
    "hopper.release"() {ring = 0 : i32, when = 2 : i32} : () -> ()
    "hopper.store_box"(%arg2, %0, %c0_i32, %c0_i32) {box = array<i64: 64, 8>} : (memref<64x8xf32, 1>, vector<64x8xf32>, i32, i32) -> ()
    return
  }
}
