// A vector subcore's loads and stores in which each lane has an element of its own: gathers and
// scatters, expanded loads and compressed stores, and stores that add.
//
// A lane that its mask leaves out touches nothing, and its index may be anything. A load leaves
// such a lane undefined, which is poison. A selected lane must be in range, in a load too.
//
// Lanes are taken in batches, lowest first. A batch is recorded as the fewest runs of evenly spaced
// elements that one pass finds, and so as exactly the elements that it touches.

#include <math.h>

#include "src/machine/core/fault.h"
#include "src/machine/core/follower.h"
#include "src/machine/core/record.h"
#include "src/machine/core/transfer.h"
#include "src/machine/sparse_core/lanes.h"
#include "src/machine/tpu/tpu.h"

#define BATCH 64  // lanes

// The operands are a store's value, the view, an index for each of its dimensions, and any mask.
typedef struct {
  bool stores;
  bool adds;
  bool is_indexed;  // each index is a tile. Else each row's selected lanes lie side by side.
} form_t;

// One execution of an access.
typedef struct {
  tes_core_t* core;
  const tes_instr_t* in;
  const form_t* form;
  const tes_operand_t* tile;  // that is loaded or stored
  const tes_operand_t* indices;
  const tes_view_t* view;
  tes_lane_mask_t mask;
  tes_word_t* values;  // the tile's; NULL if a load does not compute them
  tes_word_t* poison;  // likewise; NULL if a load does not keep it, or a store has none
  int count;           // in the batch
  int lanes[BATCH];
  int64_t places[BATCH];  // as a view's offset
} access_t;

// --- A batch -------------------------------------------------------------------------------------

static void make_run(const access_t* a, int64_t place, int count, int64_t stride,
                     tes_view_t* out_run) {
  tes_view_assign(out_run, a->view);
  out_run->offset = place;
  out_run->lost.size = 0;
  out_run->rank = 1;
  out_run->dims[0] = (tes_view_dim_t){.size = count, .stride = stride, .extent = count, .step = 1};
}

// Sorts the places and drops those that repeat. Gives how many are left.
static int sort_places(const access_t* a, int64_t out_places[BATCH]) {
  int count = 0;
  for (int i = 0; i < a->count; i++) {
    int at = count;
    while (at > 0 && out_places[at - 1] > a->places[i]) at--;
    if (at > 0 && out_places[at - 1] == a->places[i]) continue;
    for (int j = count++; j > at; j--) out_places[j] = out_places[j - 1];
    out_places[at] = a->places[i];
  }
  return count;
}

// An add to parts of the memory's elements is taken as a load and a store, which are not atomic.
static void record_run(const access_t* a, const tes_view_t* run) {
  tes_event_t add = {.kind = TES_EVENT_STORE, .adds = true};
  if (a->form->adds && tes_record_region(a->core->machine, a->core, run, &add.target)) {
    tes_record_event(a->core, a->in, add);
    return;
  }
  if (!a->form->stores || a->form->adds) tes_record_access(a->core, a->in, TES_EVENT_LOAD, run);
  if (a->form->stores) tes_record_access(a->core, a->in, TES_EVENT_STORE, run);
}

static void record_batch(const access_t* a) {
  int64_t places[BATCH];
  int count = sort_places(a, places);
  for (int first = 0, end; first < count; first = end) {
    int64_t stride = first + 1 < count ? places[first + 1] - places[first] : 1;
    for (end = first + 1; end < count && places[end] - places[end - 1] == stride;) end++;
    // Any two places are evenly spaced, but as pairs they would make ever new regions.
    if (stride > 1 && end - first == 2) end--;
    tes_view_t run;
    make_run(a, places[first], end - first, stride, &run);
    record_run(a, &run);
  }
}

// A sum that is a NaN, and has no origin yet, has arisen here.
static void blame_nans(const access_t* a, const tes_word_t* sums, tes_word_t* poison, int count) {
  for (int i = 0; i < count; i++) {
    if (poison[i].u || !isnan(sums[i].f)) continue;
    poison[i].u = (tes_poison_t)tes_machine_nan_mark(a->core->machine, a->in->loc,
                                                     "this makes a NaN, by a store that adds");
  }
}

static void add_run(const access_t* a, const tes_view_t* run, int lane) {
  const tes_memory_t* memory = run->memory;
  if (!memory->is_tracked && !memory->data) return;
  int count = (int)run->dims[0].size;
  bool is_float = tes_dtype_is_float(run->dtype);
  tes_word_t sums[BATCH] = {0};
  tes_word_t poison[BATCH];
  tes_transfer_read(a->core, a->in, run, memory->data ? sums : NULL, poison);
  for (int i = 0; i < count; i++) {
    tes_word_t term = a->values[lane + i];
    sums[i] = is_float ? (tes_word_t){.f = sums[i].f + term.f} : (tes_word_t){sums[i].u + term.u};
    if (a->poison) poison[i].u = TES_MAX(poison[i].u, a->poison[lane + i].u);
  }
  tes_numbers_narrow(run->dtype, sums, count);
  if (is_float && a->core->machine->options.follows_nans) blame_nans(a, sums, poison, count);
  tes_transfer_write(a->core, a->in, run, sums, poison);
}

// Neighbouring lanes whose elements are neighbours too move together.
static void move_batch(const access_t* a) {
  for (int first = 0, end; first < a->count; first = end) {
    end = first + 1;
    while (end < a->count && a->lanes[end] == a->lanes[end - 1] + 1 &&
           a->places[end] == a->places[end - 1] + 1) {
      end++;
    }
    tes_view_t run;
    make_run(a, a->places[first], end - first, 1, &run);
    int lane = a->lanes[first];
    tes_word_t* values = a->values ? a->values + lane : NULL;
    tes_word_t* poison = a->poison ? a->poison + lane : NULL;
    if (a->form->adds) {
      add_run(a, &run, lane);
    } else if (a->form->stores) {
      tes_transfer_write(a->core, a->in, &run, values, poison);
    } else {
      tes_transfer_read(a->core, a->in, &run, values, poison);
    }
  }
}

// Sums are known by their terms only if those come in one batch, and in one order: the compiler may
// reorder a parallel loop, which rounds floats differently.
static void follow_batch(const access_t* a) {
  tes_lane_elements_t elements = {a->view, a->lanes, a->places, a->count};
  if (!a->form->stores) tes_follower_load_lanes(a->core, a->in, elements);
  bool may_be_reordered = a->in->loop != TES_NONE && tes_dtype_is_float(a->view->dtype) &&
                          a->core->team->code->loops.items[a->in->loop].is_inside_parallel;
  if (a->form->adds && a->tile->count <= BATCH && !may_be_reordered) {
    tes_follower_add_lanes(a->core, a->tile, elements);
  }
}

static void finish_batch(access_t* a) {
  if (a->core->machine->follower) follow_batch(a);
  if (a->core->machine->trace) record_batch(a);
  if (a->values || a->poison) move_batch(a);
  a->count = 0;
}

// --- Where each lane goes ------------------------------------------------------------------------

// Reports an index that is out of range. Gives false unless its element still lies in the array.
static bool place_overrun(const access_t* a, const int64_t* index, int64_t* out_place) {
  tes_view_t element = *a->view;
  for (int d = 0; d < element.rank; d++) tes_view_slice(&element, d, index[d], 1, 1);
  tes_check_range(a->core, a->in, &element, a->form->stores ? "this store" : "this load");
  tes_view_t twin = element;
  tes_keep_inside(a->core, a->in, &element, &twin);
  *out_place = element.offset;
  return tes_view_elements(&element) == 1;
}

static bool find_place(const access_t* a, const int64_t* index, int64_t* out_place) {
  const tes_view_t* view = a->view;
  *out_place = view->offset;
  if (view->lost.size) return place_overrun(a, index, out_place);
  for (int d = 0; d < view->rank; d++) {
    const tes_view_dim_t* dim = &view->dims[d];
    int64_t in_array = dim->start + index[d];
    if (index[d] < 0 || index[d] >= dim->size || in_array < 0 || in_array >= dim->extent) {
      return place_overrun(a, index, out_place);
    }
    *out_place += index[d] * dim->stride;
  }
  return true;
}

// The index of a lane's element, and the poison that it has. `position` is where the lane would be
// in the tile if each row's selected lanes were moved to its front.
static tes_poison_t find_index(const access_t* a, int lane, int position, int64_t* out_index) {
  const tes_shape_t* shape = &a->tile->type->shape;
  uint32_t worst = TES_MAX(a->view->offset_poison, a->view->size_poison);
  int at = a->form->is_indexed ? lane : 0;
  for (int d = a->view->rank - 1, own = shape->rank - 1; d >= 0; d--, own--) {
    const tes_word_t* doubts = tes_lanes_doubts(a->core, &a->indices[d]);
    if (doubts) worst = TES_MAX(worst, doubts[at].u);
    out_index[d] = tes_words(a->core, &a->indices[d])[at].i;
    if (a->form->is_indexed || own < 0) continue;
    out_index[d] += position % shape->dims[own];
    position /= (int)shape->dims[own];
  }
  return (tes_poison_t)worst;
}

// What a load gives in a lane that reads nothing.
static void leave_lane(const access_t* a, int lane, tes_poison_t poison) {
  if (a->form->stores) return;
  if (a->poison) a->poison[lane].u = poison;
  if (!a->values) return;
  a->values[lane].u = tes_number_unwritten(a->view->dtype);
  tes_numbers_from_raw(a->view->dtype, &a->values[lane], 1);
}

// `undefined` is the poison of a load's lanes that are not selected.
static void access_lanes(access_t* a, tes_poison_t undefined) {
  int width = tes_lanes_width(a->tile);
  for (int lane = 0, position = 0; lane < a->tile->count; lane++) {
    if (lane % width == 0) position = lane;
    if (!tes_lane_is_selected(&a->mask, lane)) {
      leave_lane(a, lane, undefined);
      continue;
    }
    int64_t index[TES_MAX_RANK];
    tes_poison_t doubt = find_index(a, lane, position++, index);
    if (doubt) tes_poison_decides(a->core, a->in, doubt, "an address");
    if (doubt || !find_place(a, index, &a->places[a->count])) {
      leave_lane(a, lane, TES_POISON_REPORTED);
      continue;
    }
    a->lanes[a->count++] = lane;
    if (a->count == BATCH) finish_batch(a);
  }
  finish_batch(a);
}

// --- Running -------------------------------------------------------------------------------------

static void begin_access(tes_core_t* core, const tes_instr_t* in, access_t* a) {
  const form_t* form = in->detail;
  a->core = core;
  a->in = in;
  a->form = form;
  a->tile = form->stores ? &in->args[0] : &in->out;
  a->view = tes_view(core, &in->args[form->stores]);
  a->indices = &in->args[form->stores + 1];
  a->mask = tes_lane_mask(core, in, form->stores + 1 + a->view->rank);
  a->values = a->poison = NULL;
  a->count = 0;
}

// Narrow elements share a word with their neighbours in the next rows or, if the tile has just one
// row, in that row.
static bool splits_a_word(const access_t* a) {
  int sharing = 32 / tes_number_bits(a->view->dtype);
  int width = tes_lanes_width(a->tile);
  int stride = a->tile->count == width ? 1 : width;
  for (int lane = 0; sharing > 1 && lane < a->tile->count; lane++) {
    int leader = lane - lane / stride % sharing * stride;
    if (tes_lane_is_selected(&a->mask, lane) != tes_lane_is_selected(&a->mask, leader)) return true;
  }
  return false;
}

// Whether the mask says what the access does. If not, that is reported.
static bool check_mask(const access_t* a) {
  uint32_t worst = 0;
  for (int lane = 0; a->mask.doubts && lane < a->tile->count; lane++) {
    worst = TES_MAX(worst, tes_lane_doubt(&a->mask, lane));
  }
  if (worst) {
    tes_poison_decides(a->core, a->in, (tes_poison_t)worst,
                       a->form->stores ? "what is stored" : "what is loaded");
    return false;
  }
  if (!splits_a_word(a)) return true;
  tes_fault(a->core, a->in, TES_VERDICT_INCONCLUSIVE, NULL,
            "a mask that selects only some of the elements in a word of 32 bits is not modelled");
  return false;
}

static tes_poison_t find_undefined(const access_t* a) {
  int lane = 0;
  while (lane < a->tile->count && tes_lane_is_selected(&a->mask, lane)) lane++;
  if (lane == a->tile->count) return 0;
  a->core->machine->saw_poison = true;
  if (!a->in->tracked) return 0;
  return tes_poison_create(a->core, a->in, TES_ORIGIN_UNWRITTEN, NULL,
                           "this load leaves undefined the lanes that its mask does not select");
}

static tes_progress_t run_load(tes_core_t* core, const tes_instr_t* in) {
  access_t a;
  begin_access(core, in, &a);
  if (in->out.computed) a.values = tes_words(core, &in->out);
  if (in->tracked && !(a.poison = tes_poison_begin(core, in))) return TES_PROGRESS_STOP;
  if (check_mask(&a)) {
    access_lanes(&a, find_undefined(&a));
  } else {
    for (int lane = 0; lane < in->out.count; lane++) leave_lane(&a, lane, TES_POISON_REPORTED);
  }
  if (a.poison) tes_poison_end(core, in);
  return tes_go_on(core);
}

static tes_progress_t run_store(tes_core_t* core, const tes_instr_t* in) {
  access_t a;
  begin_access(core, in, &a);
  TES_GO(tes_access_check_store(core, in, a.view));
  a.values = tes_words(core, a.tile);
  if (tes_poison_has(core, a.tile)) a.poison = core->poison + a.tile->at;
  if (check_mask(&a)) access_lanes(&a, 0);
  return tes_go_on(core);
}

// --- Decoding ------------------------------------------------------------------------------------

static bool has_tile_shape(const tes_operand_t* operand, const tes_operand_t* tile,
                           tes_dtype_t dtype) {
  return operand->count == tile->count && tes_operand_dtype(operand) == dtype;
}

// The opcode's variant says whether it is indexed.
static tes_status_t decode_access(tes_decoder_t* d, tes_instr_t* in) {
  TES_TRY(tes_pod_require_vector_subcore(d));
  form_t* form = TES_NEW(d->arena, form_t);
  *form = (form_t){in->out.reg == TES_NONE, tes_decode_flag(d, "add"), in->opcode->variant};
  in->detail = form;
  const tes_operand_t* tile = form->stores ? &in->args[0] : &in->out;
  const tes_shape_t* whole = &in->args[form->stores].type->shape;
  int last = tile->type->shape.rank - 1;
  tes_operand_t* indices = &in->args[form->stores + 1];
  const tes_operand_t* mask = &in->args[in->arg_count - 1];
  bool fits = mask - indices == whole->rank && tes_operand_dtype(tile) == whole->dtype &&
              whole->dtype != TES_BOOL && last >= 0 &&
              (form->is_indexed ? whole->rank > 0 : last < whole->rank) &&
              (mask->reg == TES_NONE || has_tile_shape(mask, tile, TES_BOOL));
  for (int i = 0; fits && form->is_indexed && i < whole->rank; i++) {
    fits = has_tile_shape(&indices[i], tile, TES_I32);
    indices[i].role = TES_ROLE_CONTROL;
  }
  if (!fits) {
    return tes_decode_refuse(d, "its indices, mask or types do not fit %s",
                             tes_shape_format(d->arena, whole));
  }
  tes_lanes_drop_absent_mask(in);
  int64_t strides[TES_MAX_RANK];
  if (tes_decode_ints(d, "strides", strides) != 0 ||
      tes_decode_int(d, form->stores ? "compress_dim" : "expand_dim", last) != last) {
    return tes_decode_refuse(d, "it is modelled along the last dimension, with no strides");
  }
  return TES_OK;
}

// The newer names of a load and a store of one whole register.
static tes_status_t translate_whole(tes_decoder_t* d) {
  enum { STORE_MASK = 3 };
  TES_TRY(tes_pod_require_vector_subcore(d));
  if (strstr(tes_decode_text(d, "sublane_mask"), "false") ||
      tes_decode_int(d, "sublane_stride", 1) != 1 ||
      tes_op_segment(d->ir, d->op, STORE_MASK).count) {
    return tes_decode_refuse(d, "it is modelled for a whole register, with no mask or stride");
  }
  bool stores = tes_op_is(d->op, TES_OP_TPU_STORE);
  return tes_decode_as(d, stores ? &tes_opcode_TPU_VECTOR_STORE : &tes_opcode_TPU_VECTOR_LOAD);
}

TES_TPU_OPCODE(TPU_LOAD, .translate = translate_whole);
TES_TPU_OPCODE(TPU_STORE, .translate = translate_whole);
TES_TPU_OPCODE(TPU_VECTOR_LOAD_IDX, .run = run_load, .decode = decode_access, .variant = true);
TES_TPU_OPCODE(TPU_VECTOR_STORE_IDX, .run = run_store, .decode = decode_access, .variant = true);
TES_TPU_OPCODE(TPU_EXPAND_LOAD_VREG, .run = run_load, .decode = decode_access);
TES_TPU_OPCODE(TPU_VECTOR_EXPAND_LOAD, .run = run_load, .decode = decode_access);
TES_TPU_OPCODE(TPU_COMPRESS_STORE_VREG, .run = run_store, .decode = decode_access);
TES_TPU_OPCODE(TPU_VECTOR_COMPRESS_STORE, .run = run_store, .decode = decode_access);
