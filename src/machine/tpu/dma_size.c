// The TPU compiler counts f32[8,64] as 4,096 bytes, f32[12,256] as 16,384, f32[20,200] as 24,576,
// bf16[1,128] and i32[3] as 512, and one row of f32[12,256] as 1,024.
//
// Other shapes follow from one observation. A shape that a copy may cut out of the middle of an
// array cannot be padded, or the copy would overwrite its neighbours. Those are a few rows within
// one tile, any rows of an array that is one tile wide, and any size given at run time.

#include "src/machine/tpu/dma_size.h"

#include <inttypes.h>

#include "src/base/integers.h"
#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"
#include "src/target/tiles.h"

typedef struct {
  int64_t bytes;
  bool is_inferred;  // a whole array of this shape has more padding than is counted
} dma_size_t;

// Whether an array of this many rows of words fills its tiles, which are shorter if it is.
static bool fills_tiles(int64_t rows, int packing) {
  return rows % TES_TILE_ROWS == 0 || rows == packing || rows == 2 * (int64_t)packing ||
         rows == 4 * (int64_t)packing;
}

bool tes_dma_size_pad(const tes_shape_t* declared, int64_t* sizes) {
  int last = declared->rank - 1;
  int packing = tes_tile_packing(declared->dtype);
  bool is_inferred = false;
  if (last >= 0 && declared->dims[last] != TES_DYNAMIC) {
    sizes[last] =
        tes_round_up(sizes[last], last == 0 ? TES_TILE_COLUMNS * packing : TES_TILE_COLUMNS);
    is_inferred = last == 0 && !fills_tiles(sizes[last] / TES_TILE_COLUMNS, packing);
  }
  if (last > 0 && declared->dims[last - 1] != TES_DYNAMIC) {
    int64_t* rows = &sizes[last - 1];
    *rows = tes_round_up(
        *rows, *rows > TES_TILE_ROWS && sizes[last] > TES_TILE_COLUMNS ? TES_TILE_ROWS : packing);
    is_inferred = !fills_tiles(*rows, packing);
  }
  return is_inferred;
}

static dma_size_t measure(const tes_core_t* core, const tes_operand_t* operand,
                          tes_core_kind_t counted_by) {
  tes_view_t padded;
  tes_view_assign(&padded, tes_view(core, operand));
  if (counted_by != TES_CORE_TENSOR) return (dma_size_t){tes_view_bytes(&padded), false};
  tes_shape_t shape = tes_view_shape(&padded);
  bool is_inferred = tes_dma_size_pad(&operand->type->shape, shape.dims);
  for (int d = 0; d < padded.rank; d++) padded.dims[d].size = shape.dims[d];
  return (dma_size_t){tes_view_bytes(&padded), is_inferred};
}

int64_t tes_dma_size(const tes_core_t* core, const tes_operand_t* operand) {
  return measure(core, operand, tes_core_kind(core)).bytes;
}

bool tes_dma_size_is_sound(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view) {
  if (view->size_poison) {
    tes_poison_decides(core, in, view->size_poison, "the size of a DMA");
    return false;
  }
  for (int d = 0; d < view->rank; d++) {
    if (view->dims[d].size >= 0) continue;
    tes_fault(core, in, TES_VERDICT_BOUNDS, view->memory,
              "this DMA has the negative size %" PRId64 " in dimension %d", view->dims[d].size, d);
    return false;
  }
  return true;
}

bool tes_dma_size_check_ends(tes_core_t* core, const tes_instr_t* in, const tes_operand_t* operand,
                             const tes_core_t* peer) {
  if (tes_core_kind(peer) == tes_core_kind(core)) return true;
  if (measure(core, operand, tes_core_kind(peer)).bytes == tes_dma_size(core, operand)) return true;
  tes_shape_t shape = tes_view_shape(tes_view(core, operand));
  tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, NULL,
            "a TensorCore counts %s with padding and a SparseCore without, so what a DMA between "
            "them adds to its semaphores is not known",
            tes_shape_format(core->machine->arena, &shape));
  return false;
}

void tes_dma_size_tally(tes_core_t* core, const tes_instr_t* in, const tes_operand_t* operand,
                        tes_id_t semaphore, int change) {
  tes_machine_t* machine = core->machine;
  dma_size_t size = measure(core, operand, tes_core_kind(core));
  if (!size.is_inferred) return;
  int64_t key[] = {semaphore, size.bytes};
  tes_map_value_t* number =
      tes_map_insert(machine->arena, &tes_pod(machine)->tally_ids, key, sizeof key);
  if (!number->integer) {
    tes_size_tally_t tally = {in->loc, tes_view_shape(tes_view(core, operand)), size.bytes, 0};
    TES_PUSH(machine->arena, &tes_pod(machine)->tallies, tally);
    number->integer = (int64_t)tes_pod(machine)->tallies.count;
  }
  tes_pod(machine)->tallies.items[number->integer - 1].balance += change;
}

void tes_dma_size_note_assumptions(tes_machine_t* machine) {
  if (!tes_pod(machine)) return;  // no launch got as far as making a core
  for (size_t i = 0; i < tes_pod(machine)->tallies.count; i++) {
    const tes_size_tally_t* tally = &tes_pod(machine)->tallies.items[i];
    if (tally->balance == 0) continue;
    tes_arena_t* arena = machine->trace->arena;
    tes_assumption_t assumption = {
        tes_record_site(machine, tally->loc),
        tes_format(arena,
                   "%s counts as %" PRId64 " bytes on a DMA semaphore, with no more padding. That "
                   "is inferred; a wait that is shaped like its copy does not depend on it",
                   tes_shape_format(arena, &tally->shape), tally->bytes)};
    TES_PUSH(arena, &machine->trace->assumptions, assumption);
  }
}
