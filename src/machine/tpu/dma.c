#include "src/machine/tpu/dma.h"

#include "src/machine/core/decode.h"
#include "src/machine/core/fault.h"
#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"
#include "src/machine/core/transfer.h"
#include "src/machine/tpu/tpu.h"

typedef enum { FIT_IN_RANGE, FIT_PADDED, FIT_FAULTY } fit_t;

// Pallas rounds the DMA of an edge block up to whole tiles, into the padding past the array's end.
static fit_t check_side(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view,
                        const char* what) {
  if (!tes_check_address(core, in, view)) return FIT_FAULTY;
  if (!tes_view_overrun(view)) return FIT_IN_RANGE;
  tes_view_t unpadded = *view;
  for (int d = 0; d < view->rank; d++) {
    tes_view_dim_t* dim = &unpadded.dims[d];
    int64_t excess = dim->start + dim->size - dim->extent;
    if (excess > 0 && excess <= dim->padding && excess < dim->size) dim->size -= excess;
  }
  return tes_check_range(core, in, &unpadded, what) ? FIT_PADDED : FIT_FAULTY;
}

static tes_id_t dma_region(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view) {
  tes_id_t region = 0;
  if (core->machine->trace && !tes_record_region(core->machine, core, view, &region)) {
    tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, view->memory,
              "a DMA of parts of the elements of %s is not modelled", view->memory->name);
  }
  return region;
}

static tes_view_t without_unit_dimensions(const tes_view_t* view) {
  unsigned dropped = 0;
  for (int d = view->rank - 1; d >= 0; d--) dropped = 2 * dropped + (view->dims[d].size == 1);
  tes_view_t squeezed = *view;
  tes_view_squeeze(&squeezed, dropped);
  return squeezed;
}

// Scratch that takes in padding is just unwritten, so that a report names the load that uses it.
// But an unwritten part of a program's buffer would leave the kernels unnoticed.
static tes_poison_t poison_of_padding(tes_core_t* core, const tes_instr_t* in,
                                      const tes_view_t* source, const tes_view_t* target) {
  core->machine->saw_poison = true;
  if (!core->machine->trace || target->memory->scope != TES_SCOPE_PROGRAM) return TES_UNWRITTEN;
  return tes_poison_create(
      core, in, TES_ORIGIN_UNWRITTEN, source,
      "this DMA copies the padding past its source's end, which holds nothing");
}

void tes_dma_transfer(tes_core_t* core, const tes_instr_t* in, const tes_view_t* source,
                      const tes_view_t* target, const tes_event_t* event) {
  if (event->indirect & TES_INDIRECT_SUMS) {
    tes_transfer_add(core, in, source, target);
  } else {
    tes_transfer_copy(core, in, source, target);
  }
}

// Each side is accessed as far as it lies in its array, and data moves where both do.
static void move_parts(tes_core_t* core, const tes_instr_t* in, const tes_view_t* source,
                       fit_t source_fit, const tes_view_t* target, fit_t target_fit,
                       tes_event_t* event) {
  tes_view_t from = without_unit_dimensions(source);
  tes_view_t to = without_unit_dimensions(target);
  tes_view_t read = from, unused = to;
  tes_keep_inside(core, in, &read, &unused);
  tes_keep_inside(core, in, &to, &from);
  tes_view_t written = to;
  tes_keep_inside(core, in, &from, &to);

  // What goes into padding is of no use to anyone, so it does not count as read.
  event->source = dma_region(core, in, target_fit == FIT_PADDED ? &from : &read);
  event->target = dma_region(core, in, &written);
  if (tes_view_elements(&to) < tes_view_elements(&written)) {
    tes_transfer_fill(core, in, &written,
                      source_fit == FIT_PADDED ? poison_of_padding(core, in, source, target)
                                               : TES_POISON_REPORTED);
  }
  if (tes_view_elements(&to)) tes_dma_transfer(core, in, &from, &to, event);
}

void tes_dma_move(tes_core_t* core, const tes_instr_t* in, tes_view_t* source, tes_view_t* target,
                  tes_event_t* event) {
  fit_t source_fit = check_side(core, in, source, "the source of this DMA");
  fit_t target_fit = check_side(core, in, target, "the target of this DMA");
  if (source_fit != FIT_IN_RANGE || target_fit != FIT_IN_RANGE) {
    move_parts(core, in, source, source_fit, target, target_fit, event);
    return;
  }
  event->source = dma_region(core, in, source);
  event->target = dma_region(core, in, target);
  tes_dma_transfer(core, in, source, target, event);
}

static bool can_be_indexed(tes_space_t space) {
  return space == TES_SPACE_HBM || space == TES_SPACE_ANY || space == TES_SPACE_VMEM_SHARED;
}

tes_status_t tes_dma_decode_direction(tes_decoder_t* d, const tes_operand_t* source,
                                      const tes_operand_t* target, bool* out_is_gather) {
  TES_TRY(tes_pod_require_vector_subcore(d));
  tes_space_t from = source->type->space, to = target->type->space;
  *out_is_gather = can_be_indexed(from) && to == TES_SPACE_VMEM;
  if (*out_is_gather || (from == TES_SPACE_VMEM && can_be_indexed(to))) return TES_OK;
  return tes_decode_refuse(d, "it must go between VMEM and HBM or VMEM_SHARED, not from %s to %s",
                           tes_space_name(from), tes_space_name(to));
}
