// Running sums, maxima and minima along a register, and the reductions of a mask.

#include "src/machine/ops/elementwise.h"
#include "src/machine/sparse_core/lanes.h"
#include "src/machine/tpu/tpu.h"

// --- Scans ---------------------------------------------------------------------------------------

enum { INPUT, MASK };

typedef enum { SUM_I, SUM_F, MAX_F, MIN_F, MAX_SI, MIN_SI, MAX_UI, MIN_UI } scan_kind_t;

static bool is_sum(const tes_instr_t* in) {
  return in->immediate == SUM_I || in->immediate == SUM_F;
}

static tes_word_t combine(scan_kind_t kind, tes_word_t a, tes_word_t b) {
  switch (kind) {
    case SUM_I:
      return (tes_word_t){.u = a.u + b.u};
    case SUM_F:
      return (tes_word_t){.f = a.f + b.f};
    case MAX_F:
      return (tes_word_t){.f = tes_maximum(a.f, b.f)};
    case MIN_F:
      return (tes_word_t){.f = tes_minimum(a.f, b.f)};
    case MAX_SI:
      return a.i > b.i ? a : b;
    case MIN_SI:
      return a.i < b.i ? a : b;
    case MAX_UI:
      return a.u > b.u ? a : b;
    default:
      return a.u < b.u ? a : b;
  }
}

// Before the first selected lane a sum is zero, and a maximum or a minimum is the lane's own value.
static tes_progress_t run_scan(tes_core_t* core, const tes_instr_t* in) {
  tes_lane_mask_t mask = tes_lane_mask(core, in, MASK);
  const tes_word_t* input = tes_words(core, &in->args[INPUT]);
  tes_word_t* out = tes_words(core, &in->out);
  tes_dtype_t dtype = tes_operand_dtype(&in->out);
  uint32_t kept_bits = tes_operand_dtype(&in->args[INPUT]) == TES_BOOL ? 1 : UINT32_MAX;
  bool is_narrow = tes_number_bits(dtype) < 32;
  int width = tes_lanes_width(&in->out);
  for (int first = 0; first < in->out.count; first += width) {
    tes_word_t running = {0};
    bool has_begun = false;
    for (int i = first; i < first + width; i++) {
      tes_word_t own = {input[i].u & kept_bits};
      if (tes_lane_is_selected(&mask, i)) {
        running = has_begun ? combine((scan_kind_t)in->immediate, running, own) : own;
        if (is_narrow) tes_numbers_narrow(dtype, &running, 1);
        has_begun = true;
      }
      out[i] = has_begun || is_sum(in) ? running : own;
    }
  }
  return TES_PROGRESS_GO;
}

static void spread_scan(tes_core_t* core, const tes_instr_t* in) {
  tes_lane_mask_t mask = tes_lane_mask(core, in, MASK);
  const tes_word_t* input = core->poison + in->args[INPUT].at;
  tes_word_t* out = core->poison + in->out.at;
  int width = tes_lanes_width(&in->out);
  for (int first = 0; first < in->out.count; first += width) {
    uint32_t running = 0;
    bool has_begun = false;
    for (int i = first; i < first + width; i++) {
      if (tes_lane_may_be_selected(&mask, i)) {
        running = TES_MAX(running, TES_MAX(input[i].u, tes_lane_doubt(&mask, i)));
        has_begun |= tes_lane_is_known(&mask, i);
      }
      out[i].u = has_begun || is_sum(in) ? running : TES_MAX(running, input[i].u);
    }
  }
}

static tes_status_t decode_scan(tes_decoder_t* d, tes_instr_t* in) {
  // Before Mosaic 18 there are only `max` and `min`, which take integers as unsigned.
  static const struct {
    const char* name;
    bool of_floats;
    scan_kind_t kind;
  } kinds[] = {
      {"sum", false, SUM_I},    {"sum", true, SUM_F},     {"max", false, MAX_UI},
      {"max", true, MAX_F},     {"min", false, MIN_UI},   {"min", true, MIN_F},
      {"maxf", true, MAX_F},    {"minf", true, MIN_F},    {"maxsi", false, MAX_SI},
      {"minsi", false, MIN_SI}, {"maxui", false, MAX_UI}, {"minui", false, MIN_UI},
  };
  TES_TRY(tes_pod_require_vector_subcore(d));
  tes_lanes_drop_absent_mask(in);
  tes_dtype_t from = tes_operand_dtype(&in->args[INPUT]);
  int last = in->out.type->shape.rank - 1;
  if (tes_decode_int(d, "dimension", last) != last) {
    return tes_decode_refuse(d, "only a scan along the last dimension is modelled");
  }
  for (size_t i = 0; i < TES_COUNT(kinds); i++) {
    bool counts = from == TES_BOOL && kinds[i].kind == SUM_I;
    if (kinds[i].of_floats == tes_dtype_is_float(from) &&
        tes_operand_dtype(&in->out) == (counts ? TES_I32 : from) &&
        tes_decode_is_case(d, "kind", kinds[i].name)) {
      in->immediate = kinds[i].kind;
      return TES_OK;
    }
  }
  return tes_decode_refuse(d, "its kind is not modelled for these types");
}

// --- Reductions of a mask, which give their one result in every lane -----------------------------

static tes_progress_t run_population_count(tes_core_t* core, const tes_instr_t* in) {
  const tes_word_t* mask = tes_words(core, &in->args[0]);
  uint32_t count = 0;
  for (int i = 0; i < in->args[0].count; i++) count += mask[i].u != 0;
  tes_numbers_fill(tes_words(core, &in->out), in->out.count, count);
  return TES_PROGRESS_GO;
}

// With no lane selected, it gives the number of lanes.
static tes_progress_t run_find_first(tes_core_t* core, const tes_instr_t* in) {
  const tes_word_t* mask = tes_words(core, &in->args[0]);
  int first = 0;
  while (first < in->args[0].count && !mask[first].u) first++;
  tes_numbers_fill(tes_words(core, &in->out), in->out.count, (uint32_t)first);
  return TES_PROGRESS_GO;
}

// The search for the first lane looks no further than one that is surely selected.
static void spread_all_reduce(tes_core_t* core, const tes_instr_t* in) {
  tes_lane_mask_t mask = tes_lane_mask(core, in, 0);
  uint32_t worst = 0;
  for (int i = 0; i < in->args[0].count; i++) {
    if (in->immediate && tes_lane_is_known(&mask, i) && tes_lane_is_selected(&mask, i)) break;
    worst = TES_MAX(worst, tes_lane_doubt(&mask, i));
  }
  tes_numbers_fill(core->poison + in->out.at, in->out.count, worst);
}

// `immediate` tells a search from a count.
static tes_status_t decode_all_reduce(tes_decoder_t* d, tes_instr_t* in) {
  TES_TRY(tes_pod_require_vector_subcore(d));
  const tes_shape_t* mask = &in->args[0].type->shape;
  in->immediate = tes_decode_is_case(d, "kind", "find_first_set");
  if (mask->dtype != TES_BOOL || mask->rank != 1 || tes_decode_int(d, "dim", -1) != 0 ||
      tes_operand_dtype(&in->out) != TES_I32 ||
      (!in->immediate && !tes_decode_is_case(d, "kind", "sum"))) {
    return tes_decode_refuse(d, "only sum and find_first_set of a 1-D mask are modelled");
  }
  if (in->immediate) {
    in->run = run_find_first;
    in->args[0].role = TES_ROLE_STEERS;
  }
  return TES_OK;
}

TES_TPU_OPCODE(TPU_SCAN, .run = run_scan, .spread = spread_scan, .decode = decode_scan);
TES_TPU_OPCODE(TPU_ALL_REDUCE, .run = run_population_count, .spread = spread_all_reduce,
               .decode = decode_all_reduce);
