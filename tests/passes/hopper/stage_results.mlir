// inputs: a, b
// outputs: c
// scratch: a.tiles, b.tiles, c.tiles
module {
  func.func @k(%arg0: memref<64x16xf16, 1>, %arg1: memref<16x8xf16, 1>, %arg2: memref<64x8xf32, 1>, %arg3: memref<1x64x16xf16, 3>, %arg4: memref<1x16x8xf16, 3>, %arg5: memref<1x1x64x8xf32, 3> {hopper.swizzle = 32 : i32}) {
    %cst = arith.constant dense<0.000000e+00> : vector<64x8xf32>
    %c0_i32 = arith.constant 0 : i32
    %0 = "hopper.fetch"(%arg0, %c0_i32, %c0_i32) {box = array<i64: 64, 16>, buffer = 3 : i32, ring = 0 : i32} : (memref<64x16xf16, 1>, i32, i32) -> memref<64x16xf16, 3>
    %1 = "hopper.fetch"(%arg1, %c0_i32, %c0_i32) {box = array<i64: 16, 8>, buffer = 4 : i32, ring = 0 : i32} : (memref<16x8xf16, 1>, i32, i32) -> memref<16x8xf16, 3>
    %2 = "hopper.wgmma"(%0, %1, %cst) : (memref<64x16xf16, 3>, memref<16x8xf16, 3>, vector<64x8xf32>) -> vector<64x8xf32>
    "hopper.wgmma_wait"() {pending = 0 : i32} : () -> ()
    "hopper.release"() {ring = 0 : i32} : () -> ()
    %3 = "hopper.warpgroup_id"() : () -> i32
    %4 = "tes.slice"(%arg5, %3, %c0_i32, %c0_i32, %c0_i32) : (memref<1x1x64x8xf32, 3>, i32, i32, i32, i32) -> memref<1x1x64x8xf32, 3>
    %5 = "tes.squeeze"(%4) : (memref<1x1x64x8xf32, 3>) -> memref<1x64x8xf32, 3>
    "hopper.tma_store_wait"() {pending = 0 : i32} : () -> ()
    %6 = "tes.slice"(%5, %c0_i32, %c0_i32, %c0_i32) : (memref<1x64x8xf32, 3>, i32, i32, i32) -> memref<1x64x8xf32, 3>
    %7 = "tes.squeeze"(%6) : (memref<1x64x8xf32, 3>) -> memref<64x8xf32, 3>
    "tes.store"(%2, %7) : (vector<64x8xf32>, memref<64x8xf32, 3>) -> ()
    "hopper.tma_store"(%arg2, %7, %c0_i32, %c0_i32) {box = array<i64: 64, 8>} : (memref<64x8xf32, 1>, memref<64x8xf32, 3>, i32, i32) -> ()
    "hopper.tma_store_wait"() {pending = 0 : i32, read_only} : () -> ()
    return
  }
}
