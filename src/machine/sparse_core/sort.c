// The ops that compare each lane of a register with every other: the sort, and the count of
// duplicates. Each of their results is an instruction of its own, so a plan computes only those
// that it needs.

#include <math.h>

#include "src/machine/sparse_core/lanes.h"
#include "src/machine/tpu/tpu.h"

#define MAX_WIDTH 128  // lanes of a row

// Both ops are given their operands in this order. The mask may be absent from a sort.
enum { KEYS, VALUES, MASK };

// --- Sorting -------------------------------------------------------------------------------------

// A number that orders keys. Integers are unsigned. The two zeros are equal, and NaNs greatest.
static uint32_t order_of(tes_word_t key, bool is_float) {
  const uint32_t sign = 1U << 31;
  if (!is_float) return key.u;
  if (isnan(key.f)) return UINT32_MAX;
  return key.f < 0 ? ~key.u : key.u | sign;
}

// Where each lane of a row goes: the selected ones by their keys, and then the others. Lanes that
// tie keep their order, as all do if `keys` is NULL. `immediate` says whether to descend.
static void find_places(const tes_instr_t* in, const tes_lane_mask_t* mask, const tes_word_t* keys,
                        int first, int out_places[MAX_WIDTH]) {
  bool is_float = tes_dtype_is_float(tes_operand_dtype(&in->args[KEYS]));
  int width = tes_lanes_width(&in->out);
  int64_t orders[MAX_WIDTH];
  for (int i = 0; i < width; i++) {
    int64_t order = keys ? order_of(keys[first + i], is_float) : 0;
    if (in->immediate) order = -order;
    if (!tes_lane_is_selected(mask, first + i)) order = INT64_C(1) << 32;
    orders[i] = order * MAX_WIDTH + i;
  }
  for (int i = 0; i < width; i++) {
    out_places[i] = first;
    for (int j = 0; j < width; j++) out_places[i] += orders[j] < orders[i];
  }
}

// The opcode's variant is the operand that it moves.
static tes_progress_t run_sort(tes_core_t* core, const tes_instr_t* in) {
  tes_lane_mask_t mask = tes_lane_mask(core, in, MASK);
  const tes_word_t* from = tes_words(core, &in->args[in->opcode->variant]);
  tes_word_t* out = tes_words(core, &in->out);
  int width = tes_lanes_width(&in->out);
  for (int first = 0, places[MAX_WIDTH]; first < in->out.count; first += width) {
    find_places(in, &mask, tes_words(core, &in->args[KEYS]), first, places);
    for (int i = 0; i < width; i++) out[places[i]] = from[first + i];
  }
  return TES_PROGRESS_GO;
}

// A lane takes its poison along. If a selected key is not known, any selected lane may be anywhere
// among the selected; if the mask is not known, any lane may be anywhere.
static void spread_sort(tes_core_t* core, const tes_instr_t* in) {
  tes_lane_mask_t mask = tes_lane_mask(core, in, MASK);
  const tes_word_t* keys = in->args[KEYS].computed ? tes_words(core, &in->args[KEYS]) : NULL;
  const tes_word_t* doubts = tes_lanes_doubts(core, &in->args[KEYS]);
  const tes_word_t* from = core->poison + in->args[in->opcode->variant].at;
  tes_word_t* out = core->poison + in->out.at;
  int width = tes_lanes_width(&in->out);
  for (int first = 0, places[MAX_WIDTH]; first < in->out.count; first += width) {
    bool is_mask_known = true;
    for (int i = first; i < first + width; i++) is_mask_known &= tes_lane_is_known(&mask, i);
    bool is_order_known = keys && is_mask_known;
    uint32_t mixed = 0;
    for (int i = first; i < first + width; i++) {
      if (is_mask_known && !tes_lane_is_selected(&mask, i)) continue;
      uint32_t doubt = TES_MAX(doubts ? doubts[i].u : 0, tes_lane_doubt(&mask, i));
      is_order_known &= !doubt;
      mixed = TES_MAX(mixed, TES_MAX(doubt, from[i].u));
    }
    find_places(in, &mask, keys, first, places);
    for (int i = 0; i < width; i++) {
      bool is_placed = is_order_known || (is_mask_known && !tes_lane_is_selected(&mask, first + i));
      out[places[i]].u = is_placed ? from[first + i].u : mixed;
    }
  }
}

// As many lanes as were selected, from the first on. Its one operand is the mask, if there is one.
static tes_progress_t run_sorted_mask(tes_core_t* core, const tes_instr_t* in) {
  tes_lane_mask_t mask = tes_lane_mask(core, in, 0);
  tes_word_t* out = tes_words(core, &in->out);
  int width = tes_lanes_width(&in->out);
  tes_numbers_fill(out, in->out.count, 0);
  for (int first = 0; first < in->out.count; first += width) {
    for (int i = first, next = first; i < first + width; i++) {
      if (tes_lane_is_selected(&mask, i)) out[next++].i = -1;
    }
  }
  return TES_PROGRESS_GO;
}

// --- Counting duplicates -------------------------------------------------------------------------

// The opcode's variant is the way in which a lane looks along its row. It counts itself and its
// duplicates before it, and it is the last of them if it finds none after it.
enum { BACK = -1, AHEAD = 1 };

// The lane after the last that `lane` looks at.
static int end_of_look(const tes_instr_t* in, int lane) {
  int width = tes_lanes_width(&in->out);
  return lane - lane % width + (in->opcode->variant == AHEAD ? width : -1);
}

static tes_progress_t run_duplicates(tes_core_t* core, const tes_instr_t* in) {
  tes_lane_mask_t mask = tes_lane_mask(core, in, MASK);
  const tes_word_t* keys = tes_words(core, &in->args[KEYS]);
  tes_word_t* out = tes_words(core, &in->out);
  int way = in->opcode->variant;
  for (int i = 0; i < in->out.count; i++) {
    int count = 0;
    for (int j = i, end = tes_lane_is_selected(&mask, i) ? end_of_look(in, i) : i; j != end;
         j += way) {
      count += keys[j].u == keys[i].u && tes_lane_is_selected(&mask, j);
    }
    out[i].i = way == AHEAD ? -(count == 1) : TES_MAX(count, 1);
  }
  return TES_PROGRESS_GO;
}

static void spread_duplicates(tes_core_t* core, const tes_instr_t* in) {
  tes_lane_mask_t mask = tes_lane_mask(core, in, MASK);
  const tes_word_t* doubts = tes_lanes_doubts(core, &in->args[KEYS]);
  tes_word_t* out = core->poison + in->out.at;
  for (int i = 0; i < in->out.count; i++) {
    out[i].u = 0;
    if (!tes_lane_may_be_selected(&mask, i)) continue;
    for (int j = i, end = end_of_look(in, i); j != end; j += in->opcode->variant) {
      if (!tes_lane_may_be_selected(&mask, j)) continue;
      out[i].u = TES_MAX(out[i].u, TES_MAX(doubts ? doubts[j].u : 0, tes_lane_doubt(&mask, j)));
    }
  }
}

// --- Decoding ------------------------------------------------------------------------------------

static tes_status_t check_counts(tes_decoder_t* d, int least, int most, int results) {
  TES_TRY(tes_pod_require_vector_subcore(d));
  intptr_t operands = mlirOperationGetNumOperands(d->op);
  if (operands >= least && operands <= most && mlirOperationGetNumResults(d->op) == results &&
      mlirOperationGetNumRegions(d->op) == 0) {
    return TES_OK;
  }
  return tes_decode_refuse(d, "this form, with %d operands, is not modelled", (int)operands);
}

// Refuses an operand or a result that is not a tile of `dtype`, in the shape of the keys.
static tes_status_t check_tile(tes_decoder_t* d, const tes_operand_t* tile,
                               const tes_operand_t* keys, tes_dtype_t dtype) {
  tes_shape_t shape = keys->type->shape;
  shape.dtype = dtype;
  if (tile->type->kind != TES_TYPE_VECTOR || !tes_shape_equal(&tile->type->shape, &shape)) {
    return tes_decode_refuse(d, "its operands and results do not fit %s",
                             tes_shape_format(d->arena, &keys->type->shape));
  }
  if (tes_lanes_width(keys) <= MAX_WIDTH) return TES_OK;
  return tes_decode_refuse(d, "rows of more than %d lanes are not modelled", MAX_WIDTH);
}

static tes_status_t use(tes_decoder_t* d, int operand, tes_role_t role, tes_operand_t* out) {
  return tes_decode_use(d, mlirOperationGetOperand(d->op, operand), role, out);
}

// One of an op's results, and the instruction that gives it.
typedef struct {
  const tes_opcode_t* opcode;
  tes_dtype_t dtype;
  const tes_operand_t* args;
  int arg_count;
} result_t;

static tes_status_t emit_results(tes_decoder_t* d, const tes_operand_t* keys,
                                 const result_t* results) {
  for (int r = 0; r < mlirOperationGetNumResults(d->op); r++) {
    tes_operand_t out;
    TES_TRY(tes_decode_define(d, mlirOperationGetResult(d->op, r), &out));
    TES_TRY(check_tile(d, &out, keys, results[r].dtype));
    int index = tes_decode_emit(d, results[r].opcode, &out, results[r].args, results[r].arg_count);
    tes_instr_t* in = &d->code->instrs.items[index];
    in->immediate = tes_decode_flag(d, "descending");
    in->cost = (int64_t)out.count * tes_lanes_width(&out) / TES_ELEMENTS_PER_STEP;
  }
  return TES_OK;
}

static tes_status_t translate_sort(tes_decoder_t* d) {
  static const tes_opcode_t of_mask = {
      .kind = TES_OP_TPU_SORT, .run = run_sorted_mask, .spread = tes_spread_everywhere};
  static const tes_opcode_t of_keys = {
      .kind = TES_OP_TPU_SORT, .run = run_sort, .spread = spread_sort, .variant = KEYS};
  static const tes_opcode_t of_values = {
      .kind = TES_OP_TPU_SORT, .run = run_sort, .spread = spread_sort, .variant = VALUES};
  TES_TRY(check_counts(d, 2, 3, 3));
  int count = (int)mlirOperationGetNumOperands(d->op);
  tes_operand_t args[MASK + 1] = {0};
  for (int a = 0; a < count; a++) {
    TES_TRY(use(d, a, a == VALUES ? TES_ROLE_DATA : TES_ROLE_STEERS, &args[a]));
    TES_TRY(check_tile(d, &args[a], args, a == MASK ? TES_BOOL : tes_operand_dtype(&args[a])));
  }
  const tes_operand_t keys_alone[] = {args[KEYS], args[KEYS], args[MASK]};
  const result_t results[] = {{&of_mask, TES_BOOL, &args[MASK], count - MASK},
                              {&of_keys, tes_operand_dtype(&args[KEYS]), keys_alone, count},
                              {&of_values, tes_operand_dtype(&args[VALUES]), args, count}};
  return emit_results(d, &args[KEYS], results);
}

static tes_status_t translate_scan_count(tes_decoder_t* d) {
  static const tes_opcode_t of_mask = {.kind = TES_OP_TPU_SCAN_COUNT,
                                       .run = run_duplicates,
                                       .spread = spread_duplicates,
                                       .variant = AHEAD};
  static const tes_opcode_t of_counts = {.kind = TES_OP_TPU_SCAN_COUNT,
                                         .run = run_duplicates,
                                         .spread = spread_duplicates,
                                         .variant = BACK};
  TES_TRY(check_counts(d, 2, 2, 2));
  tes_operand_t args[MASK + 1];
  TES_TRY(use(d, 0, TES_ROLE_STEERS, &args[MASK]));
  TES_TRY(use(d, 1, TES_ROLE_DATA, &args[KEYS]));
  args[VALUES] = args[KEYS];
  TES_TRY(check_tile(d, &args[KEYS], args, tes_operand_dtype(&args[KEYS])));
  TES_TRY(check_tile(d, &args[MASK], args, TES_BOOL));
  const result_t results[] = {{&of_mask, TES_BOOL, args, MASK + 1},
                              {&of_counts, TES_I32, args, MASK + 1}};
  return emit_results(d, &args[KEYS], results);
}

TES_TPU_OPCODE(TPU_SORT, .translate = translate_sort);
TES_TPU_OPCODE(TPU_SCAN_COUNT, .translate = translate_scan_count);
