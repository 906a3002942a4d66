#include "src/machine/ops/dma.h"

#include "src/machine/ops/ops.h"
#include "src/machine/poison.h"
#include "src/machine/record.h"
#include "src/machine/transfer.h"

// Pallas rounds the DMA of an edge block up to whole tiles, into the padding past the array's end.
// Cuts that off `padded`, and as much off `other`; tells whether there was any.
static bool cut_padding(tes_view_t* padded, tes_view_t* other) {
  bool was_cut = false;
  for (int d = 0; padded->rank == other->rank && d < padded->rank; d++) {
    tes_view_dim_t* dim = &padded->dims[d];
    int64_t end = dim->start + dim->size;
    if (dim->tile <= 1 || end <= dim->extent || dim->start >= dim->extent) continue;
    if (end > (dim->extent + dim->tile - 1) / dim->tile * dim->tile) continue;
    if (other->dims[d].size != dim->size) continue;
    other->dims[d].size = dim->size = dim->extent - dim->start;
    was_cut = true;
  }
  return was_cut;
}

static tes_id_t dma_region(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view) {
  tes_id_t region = 0;
  if (core->machine->events && !tes_record_region(core->machine, core, view, &region)) {
    tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, view->memory,
              "a DMA of parts of the elements of %s is not modelled", view->memory->name);
  }
  return region;
}

void tes_dma_move(tes_core_t* core, const tes_instr_t* in, tes_view_t* source, tes_view_t* target,
                  tes_event_t* event) {
  tes_view_t from = *source;
  tes_view_t to = *target;
  bool reads_padding = cut_padding(&from, &to);
  bool writes_padding = cut_padding(&to, &from);
  if (reads_padding) *source = from;
  if (writes_padding) *target = to;
  bool can_read = tes_check_view(core, in, source, "the source of this DMA");
  bool can_write = tes_check_view(core, in, target, "the target of this DMA");
  if (can_read) event->source = dma_region(core, in, &from);
  if (!can_write) return;
  event->target = dma_region(core, in, target);
  if (reads_padding) {
    core->machine->saw_poison = true;
    tes_transfer_fill(core, in, target, TES_UNWRITTEN);
  }
  if (can_read) {
    tes_transfer_copy(core, in, &from, &to);
  } else {
    tes_transfer_fill(core, in, target, TES_POISON_REPORTED);
  }
}
