"builtin.module"() ({
  "func.func"() <{function_type = (memref<64x128xf32, #tpu.memory_space<any>>, memref<64x128xf32, #tpu.memory_space<any>>, memref<2x16x128xf32, #tpu.memory_space<vmem>>, memref<2x16x128xf32, #tpu.memory_space<vmem>>, memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> (), sym_name = "kernel"}> ({
  ^bb0(%arg0: memref<64x128xf32, #tpu.memory_space<any>>, %arg1: memref<64x128xf32, #tpu.memory_space<any>>, %arg2: memref<2x16x128xf32, #tpu.memory_space<vmem>>, %arg3: memref<2x16x128xf32, #tpu.memory_space<vmem>>, %arg4: memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, %arg5: memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>):
    %0 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %1 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %2 = "tpu.memref_slice"(%arg4, %1) {operandSegmentSizes = array<i32: 1, 1, 0>} : (memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, i32) -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
    %3 = "tpu.memref_squeeze"(%2) : (memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
    %4 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %5 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %6 = "tpu.memref_slice"(%arg2, %0, %4, %5) {operandSegmentSizes = array<i32: 1, 3, 0>} : (memref<2x16x128xf32, #tpu.memory_space<vmem>>, i32, i32, i32) -> memref<1x16x128xf32, #tpu.memory_space<vmem>>
    %7 = "tpu.memref_squeeze"(%6) : (memref<1x16x128xf32, #tpu.memory_space<vmem>>) -> memref<16x128xf32, #tpu.memory_space<vmem>>
    %8 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %9 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %10 = "tpu.memref_slice"(%arg0, %8, %9) {operandSegmentSizes = array<i32: 1, 2, 0>} : (memref<64x128xf32, #tpu.memory_space<any>>, i32, i32) -> memref<16x128xf32, #tpu.memory_space<any>>
    "tpu.enqueue_dma"(%10, %7, %3) {operandSegmentSizes = array<i32: 1, 0, 1, 1, 0, 0>, priority = 0 : i32, strict_ordering = false} : (memref<16x128xf32, #tpu.memory_space<any>>, memref<16x128xf32, #tpu.memory_space<vmem>>, memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> ()
    %11 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %12 = "arith.constant"() <{value = 4 : i32}> : () -> i32
    %13 = "arith.addi"(%11, %12) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %14 = "arith.constant"() <{value = 1 : i32}> : () -> i32
    "scf.for"(%11, %13, %14) ({
    ^bb0(%arg7: i32):
      %67 = "arith.constant"() <{value = 1 : i32}> : () -> i32
      %68 = "arith.muli"(%arg7, %67) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %69 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %70 = "arith.addi"(%69, %68) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %71 = "arith.constant"() <{value = 1 : i32}> : () -> i32
      %72 = "arith.addi"(%70, %71) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %73 = "arith.constant"() <{value = 4 : i32}> : () -> i32
      %74 = "arith.cmpi"(%72, %73) <{predicate = 2 : i64}> : (i32, i32) -> i1
      %75 = "arith.extui"(%74) : (i1) -> i32
      %76 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %77 = "arith.cmpi"(%75, %76) <{predicate = 1 : i64}> : (i32, i32) -> i1
      "scf.if"(%77) ({
        %260 = "arith.constant"() <{value = 1 : i32}> : () -> i32
        %261 = "arith.addi"(%70, %260) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
        %262 = "arith.constant"() <{value = 16 : i32}> : () -> i32
        %263 = "arith.muli"(%261, %262) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
        %264 = "arith.constant"() <{value = 2 : i32}> : () -> i32
        %265 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %266 = "arith.cmpi"(%264, %265) <{predicate = 0 : i64}> : (i32, i32) -> i1
        %267 = "arith.constant"() <{value = 1 : i32}> : () -> i32
        %268 = "arith.select"(%266, %267, %264) : (i1, i32, i32) -> i32
        %269 = "arith.remsi"(%261, %268) : (i32, i32) -> i32
        %270 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %271 = "arith.cmpi"(%269, %270) <{predicate = 1 : i64}> : (i32, i32) -> i1
        %272 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %273 = "arith.cmpi"(%269, %272) <{predicate = 2 : i64}> : (i32, i32) -> i1
        %274 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %275 = "arith.cmpi"(%268, %274) <{predicate = 2 : i64}> : (i32, i32) -> i1
        %276 = "arith.xori"(%273, %275) : (i1, i1) -> i1
        %277 = "arith.andi"(%276, %271) : (i1, i1) -> i1
        %278 = "arith.addi"(%269, %268) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
        %279 = "arith.select"(%277, %278, %269) : (i1, i32, i32) -> i32
        %280 = "arith.constant"() <{value = 2 : i32}> : () -> i32
        %281 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %282 = "arith.cmpi"(%280, %281) <{predicate = 0 : i64}> : (i32, i32) -> i1
        %283 = "arith.constant"() <{value = 1 : i32}> : () -> i32
        %284 = "arith.select"(%282, %283, %280) : (i1, i32, i32) -> i32
        %285 = "arith.remsi"(%261, %284) : (i32, i32) -> i32
        %286 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %287 = "arith.cmpi"(%285, %286) <{predicate = 1 : i64}> : (i32, i32) -> i1
        %288 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %289 = "arith.cmpi"(%285, %288) <{predicate = 2 : i64}> : (i32, i32) -> i1
        %290 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %291 = "arith.cmpi"(%284, %290) <{predicate = 2 : i64}> : (i32, i32) -> i1
        %292 = "arith.xori"(%289, %291) : (i1, i1) -> i1
        %293 = "arith.andi"(%292, %287) : (i1, i1) -> i1
        %294 = "arith.addi"(%285, %284) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
        %295 = "arith.select"(%293, %294, %285) : (i1, i32, i32) -> i32
        %296 = "tpu.memref_slice"(%arg4, %295) {operandSegmentSizes = array<i32: 1, 1, 0>} : (memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, i32) -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
        %297 = "tpu.memref_squeeze"(%296) : (memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
        %298 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %299 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %300 = "tpu.memref_slice"(%arg2, %279, %298, %299) {operandSegmentSizes = array<i32: 1, 3, 0>} : (memref<2x16x128xf32, #tpu.memory_space<vmem>>, i32, i32, i32) -> memref<1x16x128xf32, #tpu.memory_space<vmem>>
        %301 = "tpu.memref_squeeze"(%300) : (memref<1x16x128xf32, #tpu.memory_space<vmem>>) -> memref<16x128xf32, #tpu.memory_space<vmem>>
        %302 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %303 = "tpu.memref_slice"(%arg0, %263, %302) {operandSegmentSizes = array<i32: 1, 2, 0>} : (memref<64x128xf32, #tpu.memory_space<any>>, i32, i32) -> memref<16x128xf32, #tpu.memory_space<any>>
        "tpu.enqueue_dma"(%303, %301, %297) {operandSegmentSizes = array<i32: 1, 0, 1, 1, 0, 0>, priority = 0 : i32, strict_ordering = false} : (memref<16x128xf32, #tpu.memory_space<any>>, memref<16x128xf32, #tpu.memory_space<vmem>>, memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> ()
        "scf.yield"() : () -> ()
      }, {
        "scf.yield"() : () -> ()
      }) : (i1) -> ()
      %78 = "arith.constant"() <{value = 16 : i32}> : () -> i32
      %79 = "arith.muli"(%70, %78) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %80 = "arith.constant"() <{value = 2 : i32}> : () -> i32
      %81 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %82 = "arith.cmpi"(%80, %81) <{predicate = 0 : i64}> : (i32, i32) -> i1
      %83 = "arith.constant"() <{value = 1 : i32}> : () -> i32
      %84 = "arith.select"(%82, %83, %80) : (i1, i32, i32) -> i32
      %85 = "arith.remsi"(%70, %84) : (i32, i32) -> i32
      %86 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %87 = "arith.cmpi"(%85, %86) <{predicate = 1 : i64}> : (i32, i32) -> i1
      %88 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %89 = "arith.cmpi"(%85, %88) <{predicate = 2 : i64}> : (i32, i32) -> i1
      %90 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %91 = "arith.cmpi"(%84, %90) <{predicate = 2 : i64}> : (i32, i32) -> i1
      %92 = "arith.xori"(%89, %91) : (i1, i1) -> i1
      %93 = "arith.andi"(%92, %87) : (i1, i1) -> i1
      %94 = "arith.addi"(%85, %84) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %95 = "arith.select"(%93, %94, %85) : (i1, i32, i32) -> i32
      %96 = "arith.constant"() <{value = 2 : i32}> : () -> i32
      %97 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %98 = "arith.cmpi"(%96, %97) <{predicate = 0 : i64}> : (i32, i32) -> i1
      %99 = "arith.constant"() <{value = 1 : i32}> : () -> i32
      %100 = "arith.select"(%98, %99, %96) : (i1, i32, i32) -> i32
      %101 = "arith.remsi"(%70, %100) : (i32, i32) -> i32
      %102 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %103 = "arith.cmpi"(%101, %102) <{predicate = 1 : i64}> : (i32, i32) -> i1
      %104 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %105 = "arith.cmpi"(%101, %104) <{predicate = 2 : i64}> : (i32, i32) -> i1
      %106 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %107 = "arith.cmpi"(%100, %106) <{predicate = 2 : i64}> : (i32, i32) -> i1
      %108 = "arith.xori"(%105, %107) : (i1, i1) -> i1
      %109 = "arith.andi"(%108, %103) : (i1, i1) -> i1
      %110 = "arith.addi"(%101, %100) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %111 = "arith.select"(%109, %110, %101) : (i1, i32, i32) -> i32
      %112 = "tpu.memref_slice"(%arg4, %111) {operandSegmentSizes = array<i32: 1, 1, 0>} : (memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, i32) -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %113 = "tpu.memref_squeeze"(%112) : (memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %114 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %115 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %116 = "tpu.memref_slice"(%arg2, %95, %114, %115) {operandSegmentSizes = array<i32: 1, 3, 0>} : (memref<2x16x128xf32, #tpu.memory_space<vmem>>, i32, i32, i32) -> memref<1x16x128xf32, #tpu.memory_space<vmem>>
      %117 = "tpu.memref_squeeze"(%116) : (memref<1x16x128xf32, #tpu.memory_space<vmem>>) -> memref<16x128xf32, #tpu.memory_space<vmem>>
      %118 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %119 = "tpu.memref_slice"(%arg0, %79, %118) {operandSegmentSizes = array<i32: 1, 2, 0>} : (memref<64x128xf32, #tpu.memory_space<any>>, i32, i32) -> memref<16x128xf32, #tpu.memory_space<any>>
      "tpu.wait_dma2"(%113, %119, %117) {operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>, strict_ordering = false} : (memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, memref<16x128xf32, #tpu.memory_space<any>>, memref<16x128xf32, #tpu.memory_space<vmem>>) -> ()
      %120 = "arith.constant"() <{value = 2 : i32}> : () -> i32
      %121 = "arith.cmpi"(%70, %120) <{predicate = 5 : i64}> : (i32, i32) -> i1
      %122 = "arith.extui"(%121) : (i1) -> i32
      %123 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %124 = "arith.cmpi"(%122, %123) <{predicate = 1 : i64}> : (i32, i32) -> i1
      "scf.if"(%124) ({
        %216 = "arith.constant"() <{value = 2 : i32}> : () -> i32
        %217 = "arith.subi"(%70, %216) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
        %218 = "arith.constant"() <{value = 16 : i32}> : () -> i32
        %219 = "arith.muli"(%217, %218) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
        %220 = "arith.constant"() <{value = 2 : i32}> : () -> i32
        %221 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %222 = "arith.cmpi"(%220, %221) <{predicate = 0 : i64}> : (i32, i32) -> i1
        %223 = "arith.constant"() <{value = 1 : i32}> : () -> i32
        %224 = "arith.select"(%222, %223, %220) : (i1, i32, i32) -> i32
        %225 = "arith.remsi"(%217, %224) : (i32, i32) -> i32
        %226 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %227 = "arith.cmpi"(%225, %226) <{predicate = 1 : i64}> : (i32, i32) -> i1
        %228 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %229 = "arith.cmpi"(%225, %228) <{predicate = 2 : i64}> : (i32, i32) -> i1
        %230 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %231 = "arith.cmpi"(%224, %230) <{predicate = 2 : i64}> : (i32, i32) -> i1
        %232 = "arith.xori"(%229, %231) : (i1, i1) -> i1
        %233 = "arith.andi"(%232, %227) : (i1, i1) -> i1
        %234 = "arith.addi"(%225, %224) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
        %235 = "arith.select"(%233, %234, %225) : (i1, i32, i32) -> i32
        %236 = "arith.constant"() <{value = 2 : i32}> : () -> i32
        %237 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %238 = "arith.cmpi"(%236, %237) <{predicate = 0 : i64}> : (i32, i32) -> i1
        %239 = "arith.constant"() <{value = 1 : i32}> : () -> i32
        %240 = "arith.select"(%238, %239, %236) : (i1, i32, i32) -> i32
        %241 = "arith.remsi"(%217, %240) : (i32, i32) -> i32
        %242 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %243 = "arith.cmpi"(%241, %242) <{predicate = 1 : i64}> : (i32, i32) -> i1
        %244 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %245 = "arith.cmpi"(%241, %244) <{predicate = 2 : i64}> : (i32, i32) -> i1
        %246 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %247 = "arith.cmpi"(%240, %246) <{predicate = 2 : i64}> : (i32, i32) -> i1
        %248 = "arith.xori"(%245, %247) : (i1, i1) -> i1
        %249 = "arith.andi"(%248, %243) : (i1, i1) -> i1
        %250 = "arith.addi"(%241, %240) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
        %251 = "arith.select"(%249, %250, %241) : (i1, i32, i32) -> i32
        %252 = "tpu.memref_slice"(%arg5, %251) {operandSegmentSizes = array<i32: 1, 1, 0>} : (memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, i32) -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
        %253 = "tpu.memref_squeeze"(%252) : (memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
        %254 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %255 = "tpu.memref_slice"(%arg1, %219, %254) {operandSegmentSizes = array<i32: 1, 2, 0>} : (memref<64x128xf32, #tpu.memory_space<any>>, i32, i32) -> memref<16x128xf32, #tpu.memory_space<any>>
        %256 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %257 = "arith.constant"() <{value = 0 : i32}> : () -> i32
        %258 = "tpu.memref_slice"(%arg3, %235, %256, %257) {operandSegmentSizes = array<i32: 1, 3, 0>} : (memref<2x16x128xf32, #tpu.memory_space<vmem>>, i32, i32, i32) -> memref<1x16x128xf32, #tpu.memory_space<vmem>>
        %259 = "tpu.memref_squeeze"(%258) : (memref<1x16x128xf32, #tpu.memory_space<vmem>>) -> memref<16x128xf32, #tpu.memory_space<vmem>>
        "tpu.wait_dma2"(%253, %259, %255) {operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>, strict_ordering = false} : (memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, memref<16x128xf32, #tpu.memory_space<vmem>>, memref<16x128xf32, #tpu.memory_space<any>>) -> ()
        "scf.yield"() : () -> ()
      }, {
        "scf.yield"() : () -> ()
      }) : (i1) -> ()
      %125 = "arith.constant"() <{value = 2 : i32}> : () -> i32
      %126 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %127 = "arith.cmpi"(%125, %126) <{predicate = 0 : i64}> : (i32, i32) -> i1
      %128 = "arith.constant"() <{value = 1 : i32}> : () -> i32
      %129 = "arith.select"(%127, %128, %125) : (i1, i32, i32) -> i32
      %130 = "arith.remsi"(%70, %129) : (i32, i32) -> i32
      %131 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %132 = "arith.cmpi"(%130, %131) <{predicate = 1 : i64}> : (i32, i32) -> i1
      %133 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %134 = "arith.cmpi"(%130, %133) <{predicate = 2 : i64}> : (i32, i32) -> i1
      %135 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %136 = "arith.cmpi"(%129, %135) <{predicate = 2 : i64}> : (i32, i32) -> i1
      %137 = "arith.xori"(%134, %136) : (i1, i1) -> i1
      %138 = "arith.andi"(%137, %132) : (i1, i1) -> i1
      %139 = "arith.addi"(%130, %129) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %140 = "arith.select"(%138, %139, %130) : (i1, i32, i32) -> i32
      %141 = "arith.index_cast"(%140) : (i32) -> index
      %142 = "arith.constant"() <{value = 0 : index}> : () -> index
      %143 = "arith.constant"() <{value = 0 : index}> : () -> index
      %144 = "vector.load"(%arg2, %141, %142, %143) : (memref<2x16x128xf32, #tpu.memory_space<vmem>>, index, index, index) -> vector<1x16x128xf32>
      %145 = "vector.shape_cast"(%144) : (vector<1x16x128xf32>) -> vector<16x128xf32>
      %146 = "arith.constant"() <{value = 2.000000e+00 : f32}> : () -> f32
      %147 = "vector.broadcast"(%146) : (f32) -> vector<16x128xf32>
      %148 = "arith.mulf"(%145, %147) <{fastmath = #arith.fastmath<none>}> : (vector<16x128xf32>, vector<16x128xf32>) -> vector<16x128xf32>
      %149 = "arith.constant"() <{value = 1.000000e+00 : f32}> : () -> f32
      %150 = "vector.broadcast"(%149) : (f32) -> vector<16x128xf32>
      %151 = "arith.addf"(%148, %150) <{fastmath = #arith.fastmath<none>}> : (vector<16x128xf32>, vector<16x128xf32>) -> vector<16x128xf32>
      %152 = "arith.constant"() <{value = 2 : i32}> : () -> i32
      %153 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %154 = "arith.cmpi"(%152, %153) <{predicate = 0 : i64}> : (i32, i32) -> i1
      %155 = "arith.constant"() <{value = 1 : i32}> : () -> i32
      %156 = "arith.select"(%154, %155, %152) : (i1, i32, i32) -> i32
      %157 = "arith.remsi"(%70, %156) : (i32, i32) -> i32
      %158 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %159 = "arith.cmpi"(%157, %158) <{predicate = 1 : i64}> : (i32, i32) -> i1
      %160 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %161 = "arith.cmpi"(%157, %160) <{predicate = 2 : i64}> : (i32, i32) -> i1
      %162 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %163 = "arith.cmpi"(%156, %162) <{predicate = 2 : i64}> : (i32, i32) -> i1
      %164 = "arith.xori"(%161, %163) : (i1, i1) -> i1
      %165 = "arith.andi"(%164, %159) : (i1, i1) -> i1
      %166 = "arith.addi"(%157, %156) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %167 = "arith.select"(%165, %166, %157) : (i1, i32, i32) -> i32
      %168 = "arith.index_cast"(%167) : (i32) -> index
      %169 = "arith.constant"() <{value = 0 : index}> : () -> index
      %170 = "arith.constant"() <{value = 0 : index}> : () -> index
      %171 = "vector.load"(%arg3, %168, %169, %170) : (memref<2x16x128xf32, #tpu.memory_space<vmem>>, index, index, index) -> vector<1x16x128xf32>
      %172 = "vector.shape_cast"(%171) : (vector<1x16x128xf32>) -> vector<16x128xf32>
      %173 = "vector.shape_cast"(%151) : (vector<16x128xf32>) -> vector<1x16x128xf32>
      "tpu.vector_store"(%173, %arg3, %168, %169, %170) {add = false, operandSegmentSizes = array<i32: 1, 1, 3, 0>, strides = array<i32>} : (vector<1x16x128xf32>, memref<2x16x128xf32, #tpu.memory_space<vmem>>, index, index, index) -> ()
      %174 = "arith.constant"() <{value = 16 : i32}> : () -> i32
      %175 = "arith.muli"(%70, %174) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %176 = "arith.constant"() <{value = 2 : i32}> : () -> i32
      %177 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %178 = "arith.cmpi"(%176, %177) <{predicate = 0 : i64}> : (i32, i32) -> i1
      %179 = "arith.constant"() <{value = 1 : i32}> : () -> i32
      %180 = "arith.select"(%178, %179, %176) : (i1, i32, i32) -> i32
      %181 = "arith.remsi"(%70, %180) : (i32, i32) -> i32
      %182 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %183 = "arith.cmpi"(%181, %182) <{predicate = 1 : i64}> : (i32, i32) -> i1
      %184 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %185 = "arith.cmpi"(%181, %184) <{predicate = 2 : i64}> : (i32, i32) -> i1
      %186 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %187 = "arith.cmpi"(%180, %186) <{predicate = 2 : i64}> : (i32, i32) -> i1
      %188 = "arith.xori"(%185, %187) : (i1, i1) -> i1
      %189 = "arith.andi"(%188, %183) : (i1, i1) -> i1
      %190 = "arith.addi"(%181, %180) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %191 = "arith.select"(%189, %190, %181) : (i1, i32, i32) -> i32
      %192 = "arith.constant"() <{value = 2 : i32}> : () -> i32
      %193 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %194 = "arith.cmpi"(%192, %193) <{predicate = 0 : i64}> : (i32, i32) -> i1
      %195 = "arith.constant"() <{value = 1 : i32}> : () -> i32
      %196 = "arith.select"(%194, %195, %192) : (i1, i32, i32) -> i32
      %197 = "arith.remsi"(%70, %196) : (i32, i32) -> i32
      %198 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %199 = "arith.cmpi"(%197, %198) <{predicate = 1 : i64}> : (i32, i32) -> i1
      %200 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %201 = "arith.cmpi"(%197, %200) <{predicate = 2 : i64}> : (i32, i32) -> i1
      %202 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %203 = "arith.cmpi"(%196, %202) <{predicate = 2 : i64}> : (i32, i32) -> i1
      %204 = "arith.xori"(%201, %203) : (i1, i1) -> i1
      %205 = "arith.andi"(%204, %199) : (i1, i1) -> i1
      %206 = "arith.addi"(%197, %196) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %207 = "arith.select"(%205, %206, %197) : (i1, i32, i32) -> i32
      %208 = "tpu.memref_slice"(%arg5, %207) {operandSegmentSizes = array<i32: 1, 1, 0>} : (memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, i32) -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %209 = "tpu.memref_squeeze"(%208) : (memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %210 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %211 = "tpu.memref_slice"(%arg1, %175, %210) {operandSegmentSizes = array<i32: 1, 2, 0>} : (memref<64x128xf32, #tpu.memory_space<any>>, i32, i32) -> memref<16x128xf32, #tpu.memory_space<any>>
      %212 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %213 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %214 = "tpu.memref_slice"(%arg3, %191, %212, %213) {operandSegmentSizes = array<i32: 1, 3, 0>} : (memref<2x16x128xf32, #tpu.memory_space<vmem>>, i32, i32, i32) -> memref<1x16x128xf32, #tpu.memory_space<vmem>>
      %215 = "tpu.memref_squeeze"(%214) : (memref<1x16x128xf32, #tpu.memory_space<vmem>>) -> memref<16x128xf32, #tpu.memory_space<vmem>>
      "tpu.enqueue_dma"(%215, %211, %209) {operandSegmentSizes = array<i32: 1, 0, 1, 1, 0, 0>, priority = 0 : i32, strict_ordering = false} : (memref<16x128xf32, #tpu.memory_space<vmem>>, memref<16x128xf32, #tpu.memory_space<any>>, memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> ()
      "scf.yield"() : () -> ()
    }) : (i32, i32, i32) -> ()
    %15 = "arith.constant"() <{value = 4 : i32}> : () -> i32
    %16 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %17 = "arith.constant"() <{value = 2 : i32}> : () -> i32
    %18 = "arith.addi"(%16, %17) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %19 = "arith.constant"() <{value = 1 : i32}> : () -> i32
    "scf.for"(%16, %18, %19) ({
    ^bb0(%arg6: i32):
      %21 = "arith.constant"() <{value = 1 : i32}> : () -> i32
      %22 = "arith.muli"(%arg6, %21) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %23 = "arith.constant"() <{value = 2 : i32}> : () -> i32
      %24 = "arith.addi"(%23, %22) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %25 = "arith.constant"() <{value = 16 : i32}> : () -> i32
      %26 = "arith.muli"(%24, %25) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %27 = "arith.constant"() <{value = 2 : i32}> : () -> i32
      %28 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %29 = "arith.cmpi"(%27, %28) <{predicate = 0 : i64}> : (i32, i32) -> i1
      %30 = "arith.constant"() <{value = 1 : i32}> : () -> i32
      %31 = "arith.select"(%29, %30, %27) : (i1, i32, i32) -> i32
      %32 = "arith.remsi"(%24, %31) : (i32, i32) -> i32
      %33 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %34 = "arith.cmpi"(%32, %33) <{predicate = 1 : i64}> : (i32, i32) -> i1
      %35 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %36 = "arith.cmpi"(%32, %35) <{predicate = 2 : i64}> : (i32, i32) -> i1
      %37 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %38 = "arith.cmpi"(%31, %37) <{predicate = 2 : i64}> : (i32, i32) -> i1
      %39 = "arith.xori"(%36, %38) : (i1, i1) -> i1
      %40 = "arith.andi"(%39, %34) : (i1, i1) -> i1
      %41 = "arith.addi"(%32, %31) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %42 = "arith.select"(%40, %41, %32) : (i1, i32, i32) -> i32
      %43 = "arith.constant"() <{value = 2 : i32}> : () -> i32
      %44 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %45 = "arith.cmpi"(%43, %44) <{predicate = 0 : i64}> : (i32, i32) -> i1
      %46 = "arith.constant"() <{value = 1 : i32}> : () -> i32
      %47 = "arith.select"(%45, %46, %43) : (i1, i32, i32) -> i32
      %48 = "arith.remsi"(%24, %47) : (i32, i32) -> i32
      %49 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %50 = "arith.cmpi"(%48, %49) <{predicate = 1 : i64}> : (i32, i32) -> i1
      %51 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %52 = "arith.cmpi"(%48, %51) <{predicate = 2 : i64}> : (i32, i32) -> i1
      %53 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %54 = "arith.cmpi"(%47, %53) <{predicate = 2 : i64}> : (i32, i32) -> i1
      %55 = "arith.xori"(%52, %54) : (i1, i1) -> i1
      %56 = "arith.andi"(%55, %50) : (i1, i1) -> i1
      %57 = "arith.addi"(%48, %47) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %58 = "arith.select"(%56, %57, %48) : (i1, i32, i32) -> i32
      %59 = "tpu.memref_slice"(%arg5, %58) {operandSegmentSizes = array<i32: 1, 1, 0>} : (memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, i32) -> memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %60 = "tpu.memref_squeeze"(%59) : (memref<1x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) -> memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
      %61 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %62 = "tpu.memref_slice"(%arg1, %26, %61) {operandSegmentSizes = array<i32: 1, 2, 0>} : (memref<64x128xf32, #tpu.memory_space<any>>, i32, i32) -> memref<16x128xf32, #tpu.memory_space<any>>
      %63 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %64 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %65 = "tpu.memref_slice"(%arg3, %42, %63, %64) {operandSegmentSizes = array<i32: 1, 3, 0>} : (memref<2x16x128xf32, #tpu.memory_space<vmem>>, i32, i32, i32) -> memref<1x16x128xf32, #tpu.memory_space<vmem>>
      %66 = "tpu.memref_squeeze"(%65) : (memref<1x16x128xf32, #tpu.memory_space<vmem>>) -> memref<16x128xf32, #tpu.memory_space<vmem>>
      "tpu.wait_dma2"(%60, %66, %62) {operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>, strict_ordering = false} : (memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, memref<16x128xf32, #tpu.memory_space<vmem>>, memref<16x128xf32, #tpu.memory_space<any>>) -> ()
      "scf.yield"() : () -> ()
    }) : (i32, i32, i32) -> ()
    %20 = "arith.constant"() <{value = 2 : i32}> : () -> i32
    "func.return"() : () -> ()
  }) {dimension_semantics = [], scalar_prefetch = 0 : i64, scratch_operands = 4 : i64, tpu.core_type = #tpu.core_type<tc>} : () -> ()
}) : () -> ()
