// inputs: a, b
// outputs: c
// scratch: a.tiles, b.tiles
module {
  func.func @k(%arg0: memref<128x16xf16, 1>, %arg1: memref<16x8xf16, 1>, %arg2: memref<128x8xf32, 1>, %arg3: memref<1x128x16xf16, 3>, %arg4: memref<1x16x8xf16, 3>) {
    %c64_i32 = arith.constant 64 : i32
    %cst = arith.constant dense<0.000000e+00> : vector<64x8xf32>
    %c0_i32 = arith.constant 0 : i32
    %0 = "hopper.warpgroup_id"() : () -> i32
    %1 = "hopper.fetch"(%arg0, %c0_i32, %c0_i32) {box = array<i64: 128, 16>, buffer = 3 : i32, ring = 0 : i32} : (memref<128x16xf16, 1>, i32, i32) -> memref<128x16xf16, 3>
    %2 = "hopper.fetch"(%arg1, %c0_i32, %c0_i32) {box = array<i64: 16, 8>, buffer = 4 : i32, ring = 0 : i32} : (memref<16x8xf16, 1>, i32, i32) -> memref<16x8xf16, 3>
    %3 = arith.muli %0, %c64_i32 : i32
    %4 = "tes.slice"(%1, %3, %c0_i32) : (memref<128x16xf16, 3>, i32, i32) -> memref<64x16xf16, 3>
    %5 = "hopper.wgmma"(%4, %2, %cst) : (memref<64x16xf16, 3>, memref<16x8xf16, 3>, vector<64x8xf32>) -> vector<64x8xf32>
    "hopper.wgmma_wait"() {pending = 0 : i32} : () -> ()
    "hopper.release"() {ring = 0 : i32} : () -> ()
    "hopper.store_box"(%arg2, %5, %3, %c0_i32) {box = array<i64: 64, 8>} : (memref<128x8xf32, 1>, vector<64x8xf32>, i32, i32) -> ()
    return
  }
}
