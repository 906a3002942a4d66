// Loads and stores. Each takes a view, with an index for each of its dimensions or with none.

#include "src/machine/core/decode.h"
#include "src/machine/core/fault.h"
#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"
#include "src/machine/core/tally.h"
#include "src/machine/core/transfer.h"
#include "src/machine/ops/details.h"
#include "src/machine/ops/ops.h"

// Brings every kind of load and store to one form: a size and a step for each dimension of the
// view. A tile of lower rank covers the last dimensions.
static tes_status_t decode_box(tes_decoder_t* d, tes_instr_t* in, const tes_operand_t* value,
                               int view_index) {
  const tes_shape_t* whole = &in->args[view_index].type->shape;
  const tes_shape_t* tile = &value->type->shape;
  const tes_op_signature_t* signature = tes_op_signature(d->op);
  tes_access_detail_t* box = TES_NEW(d->arena, tes_access_detail_t);
  if (tes_op_signature_find(signature, TES_USE_MASK) >= 0) {
    box->is_masked = in->args[in->arg_count - 1].reg != TES_NONE;
    in->arg_count -= !box->is_masked;
  }
  int indices = in->arg_count - view_index - 1 - box->is_masked;
  int steps = tes_decode_ints(d, "strides", box->steps);
  box->is_indexed = tes_op_signature_find(signature, TES_USE_INDEX) >= 0;
  bool fits = tile->dtype == whole->dtype && tile->rank <= whole->rank &&
              indices == (box->is_indexed ? whole->rank : 0) && (!steps || steps == whole->rank);
  for (int i = 0; fits && i < whole->rank; i++) {
    int own = i - (whole->rank - tile->rank);
    box->sizes[i] = own < 0 ? 1 : tile->dims[own];
    if (!steps) box->steps[i] = 1;
    fits = box->steps[i] >= 0 && (box->is_indexed || box->sizes[i] == whole->dims[i]);
  }
  if (!fits || (box->is_masked && in->args[in->arg_count - 1].count != value->count)) {
    return tes_decode_refuse(d, "its indices, strides or types do not fit %s",
                             tes_shape_format(d->arena, whole));
  }
  if (tes_decode_flag(d, "add")) return tes_decode_refuse(d, "a store that adds is not modelled");
  in->detail = box;
  return TES_OK;
}

static void find_box(tes_core_t* core, const tes_instr_t* in, int view_index,
                     tes_view_t* out_view) {
  const tes_access_detail_t* box = in->detail;
  tes_view_assign(out_view, tes_view(core, &in->args[view_index]));
  for (int d = 0; d < out_view->rank; d++) {
    const tes_operand_t* index = box->is_indexed ? &in->args[view_index + 1 + d] : NULL;
    tes_view_slice(out_view, d, index ? tes_scalar(core, index) : 0, box->sizes[d],
                   (int)box->steps[d]);
    tes_poison_t poison = index ? tes_poison_of_scalar(core, index) : 0;
    out_view->offset_poison = TES_MAX(out_view->offset_poison, poison);
  }
}

// The elements of a register, in the shape of the view that it is loaded from or stored to.
static tes_view_t register_view(const tes_view_t* view) {
  tes_shape_t shape = tes_view_shape(view);
  tes_view_t part;
  tes_view_whole(&part, NULL, TES_NONE, &shape);
  return part;
}

// Kernels read a table, or a row, too far and discard the result, which a TPU allows. So there the
// elements out of range are only poison. Once their fault is known, they are what the array holds.
static void load_overrun(tes_core_t* core, const tes_instr_t* in, tes_view_t* view) {
  tes_poison_t rest = TES_POISON_REPORTED;
  if (!core->team->code->loads_may_overrun) {
    tes_check_range(core, in, view, "this load");
  } else {
    core->machine->saw_poison = true;
    rest = tes_poison_create(core, in, TES_ORIGIN_OUT_OF_RANGE, view, NULL);
  }
  tes_view_t part = register_view(view);
  if (rest == TES_POISON_REPORTED) {
    tes_keep_inside(core, in, view, &part);
  } else {
    tes_view_clip(view, &part, TES_CLIP_TO_RANGE);
  }
  tes_record_access(core, in, TES_EVENT_LOAD, view);
  tes_transfer_load_part(core, in, view, &part, rest);
}

static tes_progress_t run_load(tes_core_t* core, const tes_instr_t* in) {
  if (core->profile && in->out.count > 1) tes_tally_tile_access(core);
  tes_view_t view;
  find_box(core, in, 0, &view);
  if (in->out.loan) *in->out.loan = core->values + in->out.at;
  if (!tes_check_address(core, in, &view)) {
    if (in->out.computed) tes_numbers_fill(tes_words(core, &in->out), in->out.count, 0);
    tes_poison_set(core, in, TES_POISON_REPORTED);
  } else if (tes_view_overrun(&view)) {
    load_overrun(core, in, &view);
  } else {
    tes_record_access(core, in, TES_EVENT_LOAD, &view);
    tes_transfer_load(core, in, &view);
  }
  return tes_go_on(core);
}

static tes_status_t decode_load(tes_decoder_t* d, tes_instr_t* in) {
  TES_TRY(decode_box(d, in, &in->out, 0));
  const tes_access_detail_t* box = in->detail;
  return box->is_masked ? tes_decode_refuse(d, "a masked load is not modelled") : TES_OK;
}

// The part of a tile's view that holds `length` elements of one row, from the element `first` on.
static tes_view_t row_part(const tes_view_t* view, int64_t first, int64_t length) {
  tes_view_t part;
  tes_view_assign(&part, view);
  for (int d = view->rank - 1; d >= 0; first /= view->dims[d--].size) {
    tes_view_narrow(&part, d, first % view->dims[d].size, d == view->rank - 1 ? length : 1);
  }
  return part;
}

// Narrows a view to the smallest box around what a mask selects, and gives how much that is.
static int64_t enclose(tes_view_t* view, const tes_word_t* mask, int count) {
  int64_t low[TES_MAX_RANK], high[TES_MAX_RANK] = {0}, index[TES_MAX_RANK] = {0};
  for (int d = 0; d < view->rank; d++) low[d] = view->dims[d].size;
  int64_t selected = 0;
  for (int i = 0; i < count; i++) {
    selected += mask[i].u != 0;
    for (int d = 0; mask[i].u && d < view->rank; d++) {
      low[d] = TES_MIN(low[d], index[d]);
      high[d] = TES_MAX(high[d], index[d] + 1);
    }
    for (int d = view->rank - 1; d >= 0 && ++index[d] == view->dims[d].size; d--) index[d] = 0;
  }
  for (int d = 0; selected && d < view->rank; d++) {
    tes_view_narrow(view, d, low[d], high[d] - low[d]);
  }
  return selected;
}

// Stores the value's elements from `first` on, as far as the view lies in its array.
static void store_overrun(tes_core_t* core, const tes_instr_t* in, tes_view_t* view,
                          int64_t first) {
  const tes_word_t* poison = tes_poison_words(core, &in->args[0]);
  tes_view_t part = register_view(view);
  tes_keep_inside(core, in, view, &part);
  tes_record_access(core, in, TES_EVENT_STORE, view);
  tes_transfer_store_part(core, in, view, &part, tes_words(core, &in->args[0]) + first,
                          poison ? poison + first : NULL);
}

// Only the selected elements are written, and only they must be in range.
static void store_masked(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view) {
  const tes_operand_t* value = &in->args[0];
  const tes_word_t* mask = tes_words(core, &in->args[in->arg_count - 1]);
  const tes_word_t* poison = tes_poison_words(core, value);
  tes_view_t box = *view;
  int64_t selected = enclose(&box, mask, value->count);
  if (!selected || !tes_check_address(core, in, &box)) return;
  bool is_in_range = tes_check_range(core, in, &box, "this store");
  bool is_box = is_in_range && selected == tes_view_elements(&box);
  if (is_box) tes_record_access(core, in, TES_EVENT_STORE, &box);
  int64_t width = view->rank ? view->dims[view->rank - 1].size : 1;
  for (int64_t first = 0, end; first < value->count; first = end) {
    end = first + 1;
    if (!mask[first].u) continue;
    while (end % width != 0 && mask[end].u) end++;
    tes_view_t part = row_part(view, first, end - first);
    if (!is_in_range) {
      store_overrun(core, in, &part, first);
      continue;
    }
    if (!is_box) tes_record_access(core, in, TES_EVENT_STORE, &part);
    tes_transfer_write(core, in, &part, tes_words(core, value) + first,
                       poison ? poison + first : NULL);
  }
}

tes_progress_t tes_access_check_store(tes_core_t* core, const tes_instr_t* in,
                                      const tes_view_t* view) {
  if (!view->no_store) return TES_PROGRESS_GO;
  return tes_fault(core, in, TES_VERDICT_RACE, view->memory,
                   "this stores to %s, which is annotated no_store: the chip may reorder its loads",
                   view->memory->name);
}

static tes_progress_t run_store(tes_core_t* core, const tes_instr_t* in) {
  if (core->profile && in->args[0].count > 1) tes_tally_tile_access(core);
  const tes_access_detail_t* box = in->detail;
  tes_view_t view;
  find_box(core, in, 1, &view);
  TES_GO(tes_access_check_store(core, in, &view));
  if (box->is_masked) {
    if (tes_poison_check_control(core, in, "what is stored")) store_masked(core, in, &view);
    return tes_go_on(core);
  }
  if (!tes_check_address(core, in, &view)) return tes_go_on(core);
  if (tes_check_range(core, in, &view, "this store")) {
    tes_record_access(core, in, TES_EVENT_STORE, &view);
    tes_transfer_write(core, in, &view, tes_words(core, &in->args[0]),
                       tes_poison_words(core, &in->args[0]));
  } else {
    store_overrun(core, in, &view, 0);
  }
  return tes_go_on(core);
}

static tes_status_t decode_store(tes_decoder_t* d, tes_instr_t* in) {
  return decode_box(d, in, &in->args[0], 1);
}

// On a vector subcore a mask makes a load expand and a store compress. A store that adds and has no
// mask compresses nothing away.
static tes_status_t translate_vector_access(tes_decoder_t* d) {
  static const tes_opcode_t load = {
      .kind = TES_OP_TPU_VECTOR_LOAD, .run = run_load, .decode = decode_load, .can_lend = true};
  static const tes_opcode_t store = {
      .kind = TES_OP_TPU_VECTOR_STORE, .run = run_store, .decode = decode_store};
  bool stores = mlirOperationGetNumResults(d->op) == 0;
  int mask = tes_op_signature_find(tes_op_signature(d->op), TES_USE_MASK);
  bool is_masked = mask >= 0 && tes_op_segment(d->ir, d->op, mask).count > 0;
  if (d->code->kernel->core_kind != TES_CORE_SPARSE_VECTOR ||
      (!is_masked && !tes_decode_flag(d, "add"))) {
    return tes_decode_as(d, stores ? &store : &load);
  }
  return tes_decode_as(
      d, d->opcodes[stores ? TES_OP_TPU_VECTOR_COMPRESS_STORE : TES_OP_TPU_VECTOR_EXPAND_LOAD]);
}

bool tes_access_stores_back(const tes_instr_t* load, const tes_instr_t* store) {
  if (store->run != run_store || store->arg_count != load->arg_count + 1) return false;
  for (int i = 0; i < load->arg_count; i++) {
    if (load->args[i].reg != store->args[i + 1].reg) return false;
  }
  const tes_access_detail_t* read = load->detail;
  const tes_access_detail_t* written = store->detail;
  return memcmp(read->sizes, written->sizes, sizeof read->sizes) == 0 &&
         memcmp(read->steps, written->steps, sizeof read->steps) == 0;
}

static tes_progress_t run_discard(tes_core_t* core, const tes_instr_t* in) {
  const tes_view_t* view = tes_view(core, &in->args[0]);
  if (tes_view_elements(view) && tes_check_view(core, in, view, "this window")) {
    tes_record_access(core, in, TES_EVENT_DISCARD, view);
    tes_transfer_fill(core, in, view, TES_UNWRITTEN);
  }
  return tes_go_on(core);
}

TES_OPCODE(VECTOR_LOAD, .run = run_load, .decode = decode_load, .can_lend = true);
TES_OPCODE(MEMREF_LOAD, .run = run_load, .decode = decode_load, .can_lend = true);
TES_OPCODE(TPU_STRIDED_LOAD, .run = run_load, .decode = decode_load, .can_lend = true);
TES_OPCODE(TPU_VECTOR_LOAD, .translate = translate_vector_access);
TES_OPCODE(TES_LOAD, .run = run_load, .decode = decode_load, .can_lend = true);
TES_OPCODE(VECTOR_STORE, .run = run_store, .decode = decode_store);
TES_OPCODE(MEMREF_STORE, .run = run_store, .decode = decode_store);
TES_OPCODE(TPU_STRIDED_STORE, .run = run_store, .decode = decode_store);
TES_OPCODE(TPU_VECTOR_STORE, .translate = translate_vector_access);
TES_OPCODE(TES_STORE, .run = run_store, .decode = decode_store);
TES_OPCODE(TES_DISCARD, .run = run_discard, .is_private = true);
