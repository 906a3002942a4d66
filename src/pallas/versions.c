// The versions of Mosaic's serialised form, and the one spelling that the rest of Tessera reads.
//
// Most changes add something that an op's row lists, or that the machine refuses by name:
//
//   12  A DMA may lack its target's semaphore. tpu.reinterpret_cast takes an offset.
//   13  tpu.matmul has transpose_lhs_hint.
//   14  DMAs, their waits and signals have one more group of operands, for a vector subcore.
//   15  tpu.reinterpret_cast takes sizes.
//   16  tpu.reinterpret_cast takes strides.
//   17  tpu.scan takes a dimension.
//   18  The kinds of tpu.reduce and tpu.scan tell floats, signed and unsigned integers apart.
//   19  No op that Tessera models changes its meaning.
//   20  tpu.reduce_index keeps the dimension that it reduces, with size 1.
//
// In all of them, a mask makes a vector subcore's tpu.vector_load expand and its tpu.vector_store
// compress. A newer JAX has ops of their own for that too, and the machine runs both spellings.
//
// To add one, compare what jaxlib's mosaic-serde pass writes for it and for the one before, and
// raise the number here and in _export/mosaic.py.

#include <inttypes.h>

#include "src/ir/ops.h"
#include "src/pallas/mosaic.h"

enum { OLDEST = 11, NEWEST = 20 };

// The groups of operands that a DMA and its wait begin with.
enum { SOURCE, SOURCE_SEMAPHORE, TARGET, TARGET_SEMAPHORE, DEVICE, CORE, SUBCORE };

tes_status_t tes_mosaic_check_version(tes_ir_t* ir, tes_loc_t loc, MlirOperation module) {
  int64_t version = tes_attribute_int(tes_op_attribute(module, "stable_mosaic.version"), OLDEST);
  if (version >= OLDEST && version <= NEWEST) return TES_OK;
  return tes_fail(ir->diag, TES_INCONCLUSIVE, loc,
                  "the module has Mosaic version %" PRId64
                  ", and only versions %d to %d are modelled",
                  version, OLDEST, NEWEST);
}

// A vector subcore's copy out of its own VMEM needs no semaphore for its target: a wait that names
// none lasts until the write is done. All such copies of a kernel get one semaphore here, which
// promises no more than that does.
typedef struct {
  const tes_mosaic_t* part;
  MlirValue semaphore;  // null until a copy needs it
} pushes_t;

static bool is_push(tes_ir_t* ir, const pushes_t* pushes, MlirOperation op) {
  tes_values_t source = tes_op_segment(ir, op, SOURCE);
  tes_values_t target = tes_op_segment(ir, op, TARGET);
  tes_type_t from, to;
  return pushes->part->core_kind == TES_CORE_SPARSE_VECTOR && source.count == 1 &&
         target.count == 1 &&
         tes_op_segment(ir, op, DEVICE).count + tes_op_segment(ir, op, CORE).count +
                 tes_op_segment(ir, op, SUBCORE).count ==
             0 &&
         tes_type_decode(mlirValueGetType(source.items[0]), &from) &&
         from.space == TES_SPACE_VMEM && tes_type_decode(mlirValueGetType(target.items[0]), &to) &&
         to.space != TES_SPACE_VMEM;
}

static tes_values_t push_semaphore(tes_ir_t* ir, pushes_t* pushes, MlirOperation user) {
  if (mlirValueIsNull(pushes->semaphore)) {
    MlirBlock body = tes_op_block(pushes->part->function, 0);
    tes_builder_t b = tes_builder_before(ir, mlirBlockGetFirstOperation(body));
    b.loc = mlirOperationGetLocation(user);
    MlirType type =
        tes_memref_type(ir, &(tes_shape_t){.dtype = TES_DMA_SEMAPHORE}, TES_SPACE_SEMAPHORE);
    pushes->semaphore = tes_build_value(&b, TES_OP_TPU_SEM_ALLOC, type, TES_NO_VALUES);
  }
  return (tes_values_t){&pushes->semaphore, 1};
}

// A newer JAX repeats the DMA's operands in its wait, and says which side it waits for.
static void respell_wait(tes_ir_t* ir, pushes_t* pushes, MlirOperation wait) {
  int64_t for_target = tes_attribute_int(tes_op_attribute(wait, "wait_target"), -1);
  tes_values_t semaphore =
      tes_op_segment(ir, wait, for_target ? TARGET_SEMAPHORE : SOURCE_SEMAPHORE);
  if (for_target > 0 && semaphore.count == 0 && is_push(ir, pushes, wait)) {
    semaphore = push_semaphore(ir, pushes, wait);
  }
  tes_values_t far = tes_op_segment(ir, wait, for_target ? SOURCE : TARGET);
  tes_values_t near = tes_op_segment(ir, wait, for_target ? TARGET : SOURCE);
  if (for_target < 0 || semaphore.count != 1 || far.count != 1 || near.count != 1 ||
      mlirOperationGetNumResults(wait) > 0) {
    return;  // the machine refuses it by name
  }
  tes_builder_t b = tes_builder_before(ir, wait);
  MlirAttribute segments = tes_i32_array_attribute(ir, (int32_t[]){1, 1, 1, 0, 0}, 5);
  tes_build(&b, (tes_op_t){.kind = TES_OP_TPU_WAIT_DMA2,
                           .operands = TES_VALUES(semaphore.items[0], far.items[0], near.items[0]),
                           .attributes = TES_ATTRIBUTES({"operandSegmentSizes", segments})});
  mlirOperationDestroy(wait);
}

static tes_status_t respell_dma(tes_ir_t* ir, pushes_t* pushes, MlirOperation dma) {
  bool lacks_semaphore = tes_op_segment(ir, dma, SOURCE).count == 1 &&
                         tes_op_segment(ir, dma, TARGET).count == 1 &&
                         tes_op_segment(ir, dma, TARGET_SEMAPHORE).count == 0;
  if (!lacks_semaphore) return TES_OK;
  size_t sends = tes_op_segment(ir, dma, SOURCE_SEMAPHORE).count;
  if (!is_push(ir, pushes, dma) || sends > 1 ||
      mlirOperationGetNumOperands(dma) != 2 + (intptr_t)sends) {
    return tes_fail(ir->diag, TES_INCONCLUSIVE, *tes_op_loc(ir, dma),
                    "a DMA with no semaphore for its target is not modelled");
  }
  MlirValue operands[4];
  size_t count = 0;
  for (; count < 2 + sends; count++) {
    operands[count] = mlirOperationGetOperand(dma, (intptr_t)count);
  }
  operands[count++] = push_semaphore(ir, pushes, dma).items[0];
  mlirOperationSetOperands(dma, (intptr_t)count, operands);
  mlirOperationSetAttributeByName(
      dma, tes_ref("operandSegmentSizes"),
      tes_i32_array_attribute(ir, (int32_t[]){1, (int32_t)sends, 1, 1}, 4));
  return TES_OK;
}

tes_status_t tes_mosaic_respell(tes_ir_t* ir, const tes_mosaic_t* mosaic) {
  for (const tes_mosaic_t* part = mosaic; part; part = part->next_part) {
    pushes_t pushes = {.part = part};
    tes_ops_t ops = tes_op_collect_all(ir, part->function);
    for (size_t i = 0; i < ops.count; i++) {
      MlirOperation op = ops.items[i];
      if (tes_op_is(op, TES_OP_TPU_ENQUEUE_DMA)) TES_TRY(respell_dma(ir, &pushes, op));
      if (tes_op_is(op, TES_OP_TPU_WAIT_DMA) && mlirOperationGetNumRegions(op) == 0) {
        respell_wait(ir, &pushes, op);
      }
    }
  }
  return TES_OK;
}
