// An op's result is a literal if it can be, else it is named element by element if the op works so,
// and else as a whole. Each way is sound by itself, and the earlier ones find more equalities.

#include "src/machine/core/terms.h"

#include <math.h>

#include "src/ir/ops.h"
#include "src/machine/core/exact.h"
#include "src/machine/core/poison.h"
#include "src/machine/ops/ops.h"

#define POSITION_MASK ((UINT64_C(1) << TES_POSITION_BITS) - 1)
#define MAX_TERMS (UINT64_C(1) << (63 - TES_POSITION_BITS))

enum {
  BYTES_PER_TERM = 96,  // beside its description
  MAX_ELEMENTWISE_OPERANDS = 8,
  // Operands that are cut finer than this would take about a term for each element.
  FEW_STRETCHES = 64,
  LEAST_MEAN_STRETCH = 16,
};

// The first word of a description.
typedef enum {
  SIGNATURE,
  EACH,
  WHOLE,
  REPEATED,
  CONVERTED,
  JOINED,
  CUT,
  SUMS,
  NOT_A_NUMBER
} form_t;

static bool is_uniform(tes_stamp_t stamp) { return stamp & TES_STAMP_UNIFORM; }
static bool is_literal(tes_stamp_t stamp) { return stamp >> 32 == TES_STAMP_UNIFORM >> 32; }

tes_stamp_t tes_terms_fresh(tes_terms_t* terms) { return ++terms->count << TES_POSITION_BITS; }

bool tes_terms_are_spent(const tes_terms_t* terms) { return terms->count >= MAX_TERMS; }

// --- Descriptions --------------------------------------------------------------------------------

static void describe(tes_terms_t* terms, uint64_t word) {
  TES_PUSH(terms->arena, &terms->key, word);
}

static void begin(tes_terms_t* terms, form_t form, uint64_t word) {
  terms->key.count = 0;
  describe(terms, form);
  describe(terms, word);
}

static void describe_all(tes_terms_t* terms, const tes_stamps_t* stamps) {
  describe(terms, stamps->stretches.count);
  for (size_t i = 0; i < stamps->stretches.count; i++) {
    describe(terms, stamps->stretches.items[i].stamp);
    describe(terms, (uint64_t)stamps->stretches.items[i].count);
  }
}

// The first stamp of the term that has been described.
static tes_stamp_t intern(tes_terms_t* terms) {
  size_t size = terms->key.count * sizeof *terms->key.items;
  tes_map_value_t* id = tes_map_insert(terms->arena, &terms->ids, terms->key.items, size);
  if (!id->integer) {
    id->integer = (int64_t)tes_terms_fresh(terms);
    terms->bytes += (int64_t)size + BYTES_PER_TERM;
  }
  return (tes_stamp_t)id->integer;
}

// --- Rows of stamps -----------------------------------------------------------------------------

void tes_stamps_append(tes_terms_t* terms, tes_stamps_t* stamps, tes_stamp_t stamp, int64_t count) {
  if (stamps->stretches.count) {
    tes_stretch_t* last = &stamps->stretches.items[stamps->stretches.count - 1];
    if (tes_stamp_after(last->stamp, last->count) == stamp) {
      last->count += count;
      return;
    }
  }
  size_t room = stamps->stretches.capacity;
  TES_PUSH(terms->arena, &stamps->stretches, (tes_stretch_t){stamp, count});
  terms->bytes += (int64_t)((stamps->stretches.capacity - room) * 2 * sizeof(tes_stretch_t));
}

static void clear(tes_stamps_t* stamps, tes_dtype_t dtype) {
  stamps->stretches.count = 0;
  stamps->dtype = dtype;
}

void tes_stamps_set(tes_terms_t* terms, tes_stamps_t* stamps, tes_stamp_t first, int64_t count,
                    tes_dtype_t dtype) {
  clear(stamps, dtype);
  tes_stamps_append(terms, stamps, first, count);
}

void tes_stamps_copy(tes_terms_t* terms, tes_stamps_t* to, const tes_stamps_t* from) {
  clear(to, from->dtype);
  for (size_t i = 0; i < from->stretches.count; i++) {
    tes_stamps_append(terms, to, from->stretches.items[i].stamp, from->stretches.items[i].count);
  }
}

static tes_stamp_t literal_of(tes_word_t word, tes_dtype_t dtype) {
  tes_numbers_to_raw(dtype, &word, 1);
  return tes_stamp_literal(word.u & tes_low_bits(tes_number_bits(dtype)));
}

// A compiler need not keep the bits of a NaN.
tes_stamp_t tes_terms_constant(tes_terms_t* terms, tes_word_t word, tes_dtype_t dtype) {
  if (!tes_dtype_is_float(dtype) || !isnan(word.f)) return literal_of(word, dtype);
  begin(terms, NOT_A_NUMBER, word.u);
  describe(terms, dtype);
  return intern(terms) | TES_STAMP_UNIFORM;
}

static tes_stamp_t convert(tes_terms_t* terms, tes_stamp_t stamp, tes_dtype_t from,
                           tes_dtype_t to) {
  if (is_literal(stamp)) {
    tes_word_t word = {(uint32_t)stamp};
    tes_numbers_from_raw(from, &word, 1);
    if (tes_exact_is_plain(word, from) && tes_exact_is_plain(word, to)) return literal_of(word, to);
  }
  uint64_t position = is_uniform(stamp) ? 0 : stamp & POSITION_MASK;
  begin(terms, CONVERTED, stamp - position);
  describe(terms, from);
  describe(terms, to);
  return intern(terms) | position | (stamp & TES_STAMP_UNIFORM);
}

void tes_terms_convert(tes_terms_t* terms, const tes_stamps_t* from, tes_dtype_t dtype,
                       tes_stamps_t* out) {
  bool keeps_bits =
      from->dtype == dtype || (tes_number_bits(from->dtype) == 32 && tes_number_bits(dtype) == 32);
  clear(out, dtype);
  for (size_t i = 0; i < from->stretches.count; i++) {
    tes_stretch_t stretch = from->stretches.items[i];
    if (!keeps_bits) stretch.stamp = convert(terms, stretch.stamp, from->dtype, dtype);
    tes_stamps_append(terms, out, stretch.stamp, stretch.count);
  }
}

tes_stamp_t tes_terms_repack(tes_terms_t* terms, const tes_stamps_t* stamps, int parts,
                             bool joins) {
  begin(terms, joins ? JOINED : CUT, (uint64_t)parts);
  describe(terms, (uint64_t)tes_number_bits(stamps->dtype));
  describe_all(terms, stamps);
  return intern(terms);
}

tes_stamp_t tes_terms_accumulate(tes_terms_t* terms, const tes_stamps_t* before,
                                 const tes_stamps_t* addends, const int64_t* places, int count) {
  begin(terms, SUMS, before->dtype);
  describe_all(terms, before);
  describe_all(terms, addends);
  for (int i = 0; i < count; i++) describe(terms, (uint64_t)(places[i] - places[0]));
  return intern(terms);
}

// --- Ops -----------------------------------------------------------------------------------------

static bool is_move(const tes_instr_t* in) {
  return in->opcode == &tes_opcode_move || in->opcode == &tes_opcode_copy;
}

// The one jump that has a result adds a loop's step to its counter.
static bool is_increment(const tes_instr_t* in) { return in->target != TES_NONE; }

bool tes_terms_understand(const tes_instr_t* in) {
  for (int a = 0; a < in->arg_count; a++) {
    if (in->args[a].reg == TES_NONE || tes_operand_is_view(&in->args[a])) return false;
  }
  if (in->opcode->own_name) return is_move(in) || is_increment(in);
  return !(tes_op_info(in->opcode->kind)->effects & ~(unsigned)TES_EFFECT_PROMISES);
}

static bool has_trait(const tes_instr_t* in, tes_trait_t trait) {
  return !in->opcode->own_name && (tes_op_info(in->opcode->kind)->traits & trait);
}

static bool is_elementwise(const tes_instr_t* in) {
  return has_trait(in, TES_TRAIT_ELEMENTWISE) && in->arg_count <= MAX_ELEMENTWISE_OPERANDS;
}

// Scalars and tiles are computed by different units, which need not round alike.
static void describe_type(tes_terms_t* terms, const tes_type_t* type, bool with_shape) {
  describe(terms, type->kind);
  describe(terms, type->shape.dtype);
  describe(terms, with_shape ? (uint64_t)type->shape.rank : 0);
  for (int d = 0; with_shape && d < type->shape.rank; d++) {
    describe(terms, (uint64_t)type->shape.dims[d]);
  }
}

// MLIR keeps each attribute once, so its address stands for it.
static void describe_attributes(tes_terms_t* terms, const tes_instr_t* in) {
  const char* names = tes_op_info(in->opcode->kind)->attributes;
  while (names && *names) {
    size_t length = strcspn(names, " ");
    const char* name = tes_format(terms->arena, "%.*s", (int)length, names);
    describe(terms, (uintptr_t)tes_op_attribute(in->op, name).ptr);
    names += length + (names[length] == ' ');
  }
}

// A number for all that decides what an instruction makes of its operands.
static uint64_t find_signature(tes_terms_t* terms, const tes_code_t* code, const tes_instr_t* in) {
  const tes_instr_t* decoded = &code->instrs.items[in->index];
  tes_map_value_t* known =
      tes_map_insert(terms->arena, &terms->signatures, (const void*)&decoded, sizeof(void*));
  if (known->integer) return (uint64_t)known->integer;
  begin(terms, SIGNATURE, (uintptr_t)in->opcode);
  describe(terms, code->kernel->core_kind);
  describe(terms, (uint64_t)in->immediate);
  describe(terms, (uint64_t)in->arg_count);
  bool with_shapes = !is_elementwise(in) || in->arg_count == 0;
  describe_type(terms, in->out.type, with_shapes);
  for (int a = 0; a < in->arg_count; a++) describe_type(terms, in->args[a].type, with_shapes);
  if (!in->opcode->own_name && tes_op_is(in->op, in->opcode->kind)) {
    describe_attributes(terms, in);
  } else if (!is_increment(in)) {
    describe(terms, (uintptr_t)decoded);  // it is a part of another op, and like no other
  }
  known->integer = (int64_t)intern(terms);
  return (uint64_t)known->integer;
}

static bool are_literals(const tes_stamps_t* stamps) {
  for (size_t i = 0; i < stamps->stretches.count; i++) {
    if (!is_literal(stamps->stretches.items[i].stamp)) return false;
  }
  return true;
}

static bool gives_literals(const tes_core_t* core, const tes_instr_t* in,
                           const tes_stamps_t* operands) {
  if (!in->out.computed || tes_poison_has(core, &in->out)) return false;
  for (int a = 0; a < in->arg_count; a++) {
    if (!are_literals(&operands[a]) || tes_poison_has(core, &in->args[a])) return false;
  }
  return tes_exact_result(core, in);
}

// Makes a scalar's stamps those of `count` elements that are all that scalar.
static void repeat(tes_terms_t* terms, tes_stamps_t* scalar, int64_t count) {
  tes_stamp_t stamp = scalar->stretches.items[0].stamp;
  if (count > 1 && !is_uniform(stamp)) {
    begin(terms, REPEATED, stamp);
    stamp = intern(terms) | TES_STAMP_UNIFORM;
  }
  tes_stamps_set(terms, scalar, stamp, count, scalar->dtype);
}

// The term is described by where its operands lie relative to the first one that is not uniform,
// and takes that one's positions. So an element's stamp does not depend on the tile around it.
static tes_stamp_t apply_to_element(tes_terms_t* terms, uint64_t signature,
                                    const tes_stamp_t* stamps, int count) {
  int leader = 0;
  while (leader < count && is_uniform(stamps[leader])) leader++;
  uint64_t position = leader < count ? stamps[leader] & POSITION_MASK : 0;
  begin(terms, EACH, signature);
  for (int a = 0; a < count; a++) {
    describe(terms, is_uniform(stamps[a]) ? stamps[a] : stamps[a] & ~POSITION_MASK);
    describe(terms, is_uniform(stamps[a]) ? 0 : (stamps[a] & POSITION_MASK) - position);
  }
  return intern(terms) | (leader < count ? position : TES_STAMP_UNIFORM);
}

// These are ops of their own. No instruction has a signature as low as theirs.
static uint64_t signature_of_piece(int split, int piece, bool puts) {
  return (uint64_t)split << 16 | (uint64_t)piece << 1 | puts;
}

tes_stamp_t tes_terms_take_piece(tes_terms_t* terms, tes_stamp_t whole, int split, int piece) {
  return apply_to_element(terms, signature_of_piece(split, piece, false), &whole, 1);
}

tes_stamp_t tes_terms_put_piece(tes_terms_t* terms, tes_stamp_t so_far, tes_stamp_t stamp,
                                int split, int piece) {
  tes_stamp_t operands[] = {stamp, so_far};
  return apply_to_element(terms, signature_of_piece(split, piece, true), operands, piece ? 2 : 1);
}

static void apply_to_each(tes_terms_t* terms, uint64_t signature, const tes_instr_t* in,
                          tes_stamps_t* operands, tes_stamps_t* out) {
  tes_stretch_t* heads[MAX_ELEMENTWISE_OPERANDS];
  tes_stamp_t stamps[MAX_ELEMENTWISE_OPERANDS] = {0};
  for (int a = 0; a < in->arg_count; a++) heads[a] = operands[a].stretches.items;
  for (int64_t left = in->out.count, length; left > 0; left -= length) {
    length = left;
    for (int a = 0; a < in->arg_count; a++) {
      stamps[a] = heads[a]->stamp;
      length = TES_MIN(length, heads[a]->count);
    }
    bool is_chosen = in->opcode->kind == TES_OP_ARITH_SELECT && is_literal(stamps[0]);
    tes_stamp_t result = is_chosen ? stamps[stamps[0] == tes_stamp_literal(0) ? 2 : 1]
                                   : apply_to_element(terms, signature, stamps, in->arg_count);
    tes_stamps_append(terms, out, result, length);
    for (int a = 0; a < in->arg_count; a++) {
      *heads[a] = (tes_stretch_t){tes_stamp_after(stamps[a], length), heads[a]->count - length};
      heads[a] += heads[a]->count == 0;
    }
  }
}

static bool is_worth_each(const tes_instr_t* in, const tes_stamps_t* operands) {
  if (!is_elementwise(in) || in->arg_count == 0) return false;
  size_t stretches = 0;
  for (int a = 0; a < in->arg_count; a++) {
    if (in->args[a].count != in->out.count && in->args[a].count != 1) return false;
    stretches += operands[a].stretches.count;
  }
  if (in->opcode->kind == TES_OP_ARITH_SELECT && are_literals(&operands[0])) return true;
  return stretches <= (size_t)TES_MAX(FEW_STRETCHES, in->out.count / LEAST_MEAN_STRETCH);
}

static bool is_splat(const tes_instr_t* in) {
  tes_op_kind_t kind = in->opcode->kind;
  return (kind == TES_OP_VECTOR_BROADCAST || kind == TES_OP_VECTOR_SPLAT) &&
         in->args[0].count == 1 && tes_operand_dtype(&in->args[0]) == tes_operand_dtype(&in->out);
}

void tes_terms_apply(tes_terms_t* terms, const tes_core_t* core, const tes_instr_t* in,
                     tes_stamps_t* operands, tes_stamps_t* out) {
  if (is_move(in) || is_splat(in)) {
    if (is_splat(in)) repeat(terms, operands, in->out.count);
    tes_stamps_copy(terms, out, operands);
    return;
  }
  clear(out, tes_operand_dtype(&in->out));
  if (gives_literals(core, in, operands)) {
    const tes_word_t* words = tes_words(core, &in->out);
    for (int i = 0; i < in->out.count; i++) {
      tes_stamps_append(terms, out, literal_of(words[i], out->dtype), 1);
    }
    return;
  }
  if (has_trait(in, TES_TRAIT_PLACE)) {
    tes_stamps_append(terms, out, tes_terms_fresh(terms), in->out.count);
    return;
  }
  uint64_t signature = find_signature(terms, core->team->code, in);
  if (is_worth_each(in, operands)) {
    for (int a = 0; a < in->arg_count; a++) {
      if (in->args[a].count == 1) repeat(terms, &operands[a], in->out.count);
    }
    apply_to_each(terms, signature, in, operands, out);
    return;
  }
  begin(terms, WHOLE, signature);
  for (int a = 0; a < in->arg_count; a++) describe_all(terms, &operands[a]);
  tes_stamps_append(terms, out, intern(terms), in->out.count);
}
