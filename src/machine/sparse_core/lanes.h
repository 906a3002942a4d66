// What the ops that work lane by lane share. A lane here is one element of a vector subcore's
// register, and a mask selects some of them.

#ifndef TESSERA_MACHINE_SPARSE_CORE_LANES_H_
#define TESSERA_MACHINE_SPARSE_CORE_LANES_H_

#include "src/machine/core/decode.h"
#include "src/machine/core/poison.h"

// How many lanes a row has: the ops work on each row of a tile by itself.
static inline int tes_lanes_width(const tes_operand_t* operand) {
  const tes_shape_t* shape = &operand->type->shape;
  return shape->rank ? (int)shape->dims[shape->rank - 1] : 1;
}

// The poison of an operand that chooses or addresses other data, or NULL if it has none. The
// origin of a NaN is carried as poison, but does not make a value any less sure.
static inline const tes_word_t* tes_lanes_doubts(const tes_core_t* core,
                                                 const tes_operand_t* operand) {
  return core->machine->options.follows_nans ? NULL : tes_poison_words(core, operand);
}

// A mask, as far as the machine knows it.
typedef struct {
  const tes_word_t* values;  // NULL if there is no mask, or the plan does not compute it
  const tes_word_t* doubts;
  bool is_absent;
} tes_lane_mask_t;

// The mask is the operand at `index`, if the instruction has that many.
static inline tes_lane_mask_t tes_lane_mask(const tes_core_t* core, const tes_instr_t* in,
                                            int index) {
  if (index >= in->arg_count) return (tes_lane_mask_t){.is_absent = true};
  const tes_operand_t* mask = &in->args[index];
  return (tes_lane_mask_t){.values = mask->computed ? tes_words(core, mask) : NULL,
                           .doubts = tes_lanes_doubts(core, mask)};
}

static inline uint32_t tes_lane_doubt(const tes_lane_mask_t* mask, int lane) {
  return mask->doubts ? mask->doubts[lane].u : 0;
}

// By the mask's value, whatever its poison.
static inline bool tes_lane_is_selected(const tes_lane_mask_t* mask, int lane) {
  return !mask->values || mask->values[lane].u;
}

static inline bool tes_lane_is_known(const tes_lane_mask_t* mask, int lane) {
  return mask->is_absent || (mask->values && !tes_lane_doubt(mask, lane));
}

static inline bool tes_lane_may_be_selected(const tes_lane_mask_t* mask, int lane) {
  return !tes_lane_is_known(mask, lane) || tes_lane_is_selected(mask, lane);
}

// For a `decode`: an optional mask comes last, and is no operand if it is absent.
static inline void tes_lanes_drop_absent_mask(tes_instr_t* in) {
  in->arg_count -= in->args[in->arg_count - 1].reg == TES_NONE;
}

// Whether an attribute such as #tpu.reduction_kind<sum> has this case.
static inline bool tes_decode_is_case(tes_decoder_t* d, const char* attribute, const char* name) {
  return strstr(tes_decode_text(d, attribute), tes_format(d->arena, "<%s>", name)) != NULL;
}

#endif  // TESSERA_MACHINE_SPARSE_CORE_LANES_H_
