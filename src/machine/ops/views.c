// Ops that make views: allocations, slices, reshapes and bitcasts.

#include "src/machine/core/decode.h"
#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"
#include "src/machine/ops/ops.h"

static const tes_shape_t* result_shape(const tes_instr_t* in) { return &in->out.type->shape; }

static tes_view_t* start_from_operand(tes_core_t* core, const tes_instr_t* in) {
  tes_view_t* view = tes_view(core, &in->out);
  tes_view_assign(view, tes_view(core, &in->args[0]));
  return view;
}

tes_progress_t tes_run_root(tes_core_t* core, const tes_instr_t* in) {
  int root = (int)in->immediate;
  tes_view_whole(tes_view(core, &in->out), core->memories[root], root, result_shape(in));
  return TES_PROGRESS_GO;
}

tes_status_t tes_decode_result_as_root(tes_decoder_t* d, tes_instr_t* in, const char* name,
                                       int scope) {
  if (!tes_shape_is_valid(result_shape(in))) {
    return tes_decode_refuse(d, "its shape must be static");
  }
  in->immediate = tes_decode_root(d, name, in->out.type, scope);
  d->code->registers.items[in->out.reg].root = (int)in->immediate;
  d->code->roots.items[in->immediate].why_unwritten =
      tes_attribute_string(d->ir, tes_op_attribute(d->op, "tes.why_unwritten"), NULL);
  return TES_OK;
}

tes_status_t tes_decode_allocation(tes_decoder_t* d, tes_instr_t* in) {
  const char* name = tes_attribute_string(d->ir, tes_op_attribute(d->op, "tes.name"), NULL);
  if (!name) {
    bool is_sync = tes_dtype_info(result_shape(in)->dtype)->kind == TES_KIND_SYNC;
    name = tes_format(d->arena, "%s@%d", is_sync ? "semaphore" : "buffer",
                      tes_op_loc(d->ir, d->op)->line);
  }
  return tes_decode_result_as_root(d, in, name, d->scope);
}

// The operands are the view, an offset for each dimension, and a size for each dynamic one.
static tes_progress_t run_slice(tes_core_t* core, const tes_instr_t* in) {
  tes_view_t* view = start_from_operand(core, in);
  const tes_chip_rules_t* rules = core->team->code->rules;
  const tes_operand_t* next_size = &in->args[1 + view->rank];
  for (int d = 0; d < view->rank; d++) {
    int64_t size = result_shape(in)->dims[d];
    const tes_operand_t* dynamic = size == TES_DYNAMIC ? next_size++ : NULL;
    tes_view_slice(view, d, tes_scalar(core, &in->args[1 + d]),
                   dynamic ? tes_scalar(core, dynamic) : size, 1);
    if (dynamic && rules->padding_for) {
      view->dims[d].padding = rules->padding_for(core, view, d, dynamic);
    }
  }
  for (int a = 1; core->tainted && a < in->arg_count; a++) {
    tes_poison_t* worst = a <= view->rank ? &view->offset_poison : &view->size_poison;
    *worst = TES_MAX(*worst, tes_poison_of_scalar(core, &in->args[a]));
  }
  return TES_PROGRESS_GO;
}

static tes_status_t decode_slice(tes_decoder_t* d, tes_instr_t* in) {
  const tes_shape_t* shape = result_shape(in);
  int due = 1 + shape->rank;
  bool fits = shape->rank == in->args[0].type->shape.rank &&
              shape->dtype == tes_operand_dtype(&in->args[0]);
  for (int i = 0; i < shape->rank; i++) {
    due += shape->dims[i] == TES_DYNAMIC;
    fits &= shape->dims[i] <= INT32_MAX;
  }
  if (fits && in->arg_count == due) return TES_OK;
  return tes_decode_refuse(d, "it must keep the rank and the element type, and take %d operands",
                           due);
}

static tes_progress_t refuse_view(tes_core_t* core, const tes_instr_t* in) {
  tes_shape_t from = tes_view_shape(tes_view(core, &in->args[0]));
  tes_arena_t* arena = core->machine->arena;
  return tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, NULL,
                   "%s of this view, from %s to %s, is not modelled: the result is no strided box",
                   tes_opcode_name(in->opcode), tes_shape_format(arena, &from),
                   tes_shape_format(arena, result_shape(in)));
}

static tes_progress_t run_squeeze(tes_core_t* core, const tes_instr_t* in) {
  tes_view_squeeze(start_from_operand(core, in), (unsigned)in->immediate);
  return TES_PROGRESS_GO;
}

static tes_progress_t run_reshape(tes_core_t* core, const tes_instr_t* in) {
  bool fits = tes_shape_is_valid(result_shape(in)) &&
              tes_view_reshape(start_from_operand(core, in), result_shape(in));
  return fits ? TES_PROGRESS_GO : refuse_view(core, in);
}

static tes_progress_t run_bitcast(tes_core_t* core, const tes_instr_t* in) {
  tes_view_t* view = start_from_operand(core, in);
  bool fits = tes_view_bitcast(view, result_shape(in)->dtype);
  for (int d = 0; d < view->rank; d++) {
    int64_t size = result_shape(in)->dims[d];
    fits &= size == TES_DYNAMIC || size == view->dims[d].size;
  }
  return fits ? TES_PROGRESS_GO : refuse_view(core, in);
}

static tes_status_t decode_same_type(tes_decoder_t* d, tes_instr_t* in) {
  if (result_shape(in)->dtype == tes_operand_dtype(&in->args[0])) return TES_OK;
  return tes_decode_refuse(d, "it must keep the element type");
}

static tes_status_t decode_squeeze(tes_decoder_t* d, tes_instr_t* in) {
  const tes_shape_t* from = &in->args[0].type->shape;
  int kept = result_shape(in)->rank;
  bool fits = true;
  for (int i = from->rank - 1; i >= 0; i--) {
    if (kept > 0 && from->dims[i] == result_shape(in)->dims[kept - 1]) {
      kept--;
    } else {
      fits &= from->dims[i] == 1;
      in->immediate |= 1 << i;
    }
  }
  if (!fits || kept > 0) return tes_decode_refuse(d, "it may only drop dimensions of size 1");
  return decode_same_type(d, in);
}

static tes_status_t decode_bitcast(tes_decoder_t* d, tes_instr_t* in) {
  const tes_shape_t* from = &in->args[0].type->shape;
  if (result_shape(in)->rank == from->rank && tes_dtype_info(from->dtype)->kind != TES_KIND_SYNC &&
      tes_dtype_info(result_shape(in)->dtype)->kind != TES_KIND_SYNC) {
    return TES_OK;
  }
  return tes_decode_refuse(d, "it must keep the rank, and cannot take or give semaphores");
}

TES_OPCODE(MEMREF_ALLOCA, .run = tes_run_root, .decode = tes_decode_allocation);
TES_OPCODE(TPU_MEMREF_SLICE, .run = run_slice, .decode = decode_slice);
TES_OPCODE(TES_SLICE, .run = run_slice, .decode = decode_slice);
TES_OPCODE(TPU_MEMREF_SQUEEZE, .run = run_squeeze, .decode = decode_squeeze);
TES_OPCODE(TES_SQUEEZE, .run = run_squeeze, .decode = decode_squeeze);
TES_OPCODE(TPU_MEMREF_RESHAPE, .run = run_reshape, .decode = decode_same_type);
TES_OPCODE(TPU_MEMREF_BITCAST, .run = run_bitcast, .decode = decode_bitcast);
