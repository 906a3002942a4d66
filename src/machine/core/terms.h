// Terms: what the stamps of src/trace/contents.h are made of, and the rules by which ops make
// them.
//
// A stamp is a term and a position in it. A term is one of these:
//
//   a literal   bits that are known, and that every chip would compute alike
//   a result    of one op on given stamps. The same op on the same stamps gives the same term, on
//               any core and at any line.
//   a fresh one equal to nothing before it: an input, random bits, whatever is not understood
//
// No algebra is applied, so x + x and 2 * x are different terms unless both are literals. Terms are
// told apart by their whole description, never by a hash of it.

#ifndef TESSERA_MACHINE_CORE_TERMS_H_
#define TESSERA_MACHINE_CORE_TERMS_H_

#include "src/machine/core/state.h"
#include "src/trace/contents.h"

#define TES_POSITION_BITS 36

typedef struct {
  tes_stamp_t stamp;  // of the first
  int64_t count;
} tes_stretch_t;

// The stamps of a register's elements, in row-major order.
typedef struct {
  TES_VEC(tes_stretch_t) stretches;
  tes_dtype_t dtype;  // whose raw bits they stand for
} tes_stamps_t;

// Start one with just its arena.
typedef struct {
  tes_arena_t* arena;
  tes_map_t ids;         // by description
  tes_map_t signatures;  // by instruction
  uint64_t count;
  int64_t bytes;  // that it has taken
  TES_VEC(uint64_t) key;
} tes_terms_t;

static inline tes_stamp_t tes_stamp_literal(uint32_t raw) { return TES_STAMP_UNIFORM | raw; }

// The first stamp of a new term. None is below 1 << TES_POSITION_BITS.
tes_stamp_t tes_terms_fresh(tes_terms_t* terms);

// Once there is no number left for another term, no stamp can be relied on.
bool tes_terms_are_spent(const tes_terms_t* terms);

void tes_stamps_append(tes_terms_t* terms, tes_stamps_t* stamps, tes_stamp_t stamp, int64_t count);

// Makes `stamps` the `count` elements of one term.
void tes_stamps_set(tes_terms_t* terms, tes_stamps_t* stamps, tes_stamp_t first, int64_t count,
                    tes_dtype_t dtype);

void tes_stamps_copy(tes_terms_t* terms, tes_stamps_t* to, const tes_stamps_t* from);

// The stamp of a scalar constant.
tes_stamp_t tes_terms_constant(tes_terms_t* terms, tes_word_t word, tes_dtype_t dtype);

// A register may be used as another type that has the same words, such as a wider one. Gives the
// stamps for that type's raw bits.
void tes_terms_convert(tes_terms_t* terms, const tes_stamps_t* from, tes_dtype_t dtype,
                       tes_stamps_t* out);

// The term for the elements of `stamps` cut into parts, or joined from parts, as a bitcast view of
// `parts` memory elements does.
tes_stamp_t tes_terms_repack(tes_terms_t* terms, const tes_stamps_t* stamps, int parts, bool joins);

// A bitcast view may split each of a memory's elements into `split` pieces. The first gives one of
// them. The second gives an element as far as this piece, from the element as far as the one
// before.
tes_stamp_t tes_terms_take_piece(tes_terms_t* terms, tes_stamp_t whole, int split, int piece);
tes_stamp_t tes_terms_put_piece(tes_terms_t* terms, tes_stamp_t so_far, tes_stamp_t stamp,
                                int split, int piece);

// The term for what `count` elements hold once each has had its addend added, in that order. Those
// with the same place are one element, which the last of them stands for.
tes_stamp_t tes_terms_accumulate(tes_terms_t* terms, const tes_stamps_t* before,
                                 const tes_stamps_t* addends, const int64_t* places, int count);

// Whether the instruction's result is a function of its operands' values and its core's place.
bool tes_terms_understand(const tes_instr_t* in);

// The result of such an instruction, which has just run. It may change `operands`.
void tes_terms_apply(tes_terms_t* terms, const tes_core_t* core, const tes_instr_t* in,
                     tes_stamps_t* operands, tes_stamps_t* out);

#endif  // TESSERA_MACHINE_CORE_TERMS_H_
